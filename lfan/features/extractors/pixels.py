"""Appearance, motion and regions without weights. The regions are for flat colours on a dark ground."""

import numpy as np
import torch
from PIL.Image import Image, Resampling
from pydantic import PositiveFloat
from torch import Tensor

from lfan.features.extractors.base import Extractor, Regions, Side
from lfan.features.framing import Framing


class Thumbnail(Extractor):
    """A row is the frame itself, shrunk: 3 × size × size values."""

    class Config(Extractor.Config):
        size: Side = 8

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.size = config.size

    def prepare(self, frame: Image) -> Tensor:
        return _pixels(frame.resize((self.size, self.size), Resampling.BILINEAR))

    def framing(self) -> Framing:
        return Framing(size=(self.size, self.size))

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels.flatten(1)


class Pixels(Thumbnail):
    """Each pixel of the shrunken frame is a token, with its red, green and blue."""

    stream_kind = "tokens"

    def forward(self, pixels: Tensor) -> Tensor:
        return pixels[:, 0].flatten(2).mT


class FrameDifference(Thumbnail):
    """A row is the later thumbnail minus the earlier one, in grey: size × size values."""

    class Config(Thumbnail.Config):
        size: Side = 12
        seconds: PositiveFloat = 0.4  # between the two frames

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.offsets = (-config.seconds / 2, config.seconds / 2)

    def forward(self, pixels: Tensor) -> Tensor:
        return (pixels[:, 1] - pixels[:, 0]).mean(dim=1).flatten(1)


class ColourRegions(Extractor):
    """A region is all pixels nearest to one corner of the RGB cube, black excepted. The largest comes first.

    Its features are that corner and its box, since a detector's features also tell where their object is.
    """

    stream_kind = "regions"

    def __init__(self, config: Extractor.Config) -> None:
        super().__init__()

    def prepare(self, frame: Image) -> Tensor:
        return _pixels(frame)

    def forward(self, pixels: Tensor) -> Regions:
        bits, corners = (torch.tensor(each, device=pixels.device) for each in ([1, 2, 4], range(1, 8)))
        red, green, blue = (pixels[:, 0] > 0.5).byte().unbind(dim=1)
        inside = (red + 2 * green + 4 * blue)[:, None] == corners.byte()[:, None, None]  # [T, 7, H, W]
        (left, right), (top, bottom) = _extent(inside.any(dim=2)), _extent(inside.any(dim=3))
        boxes = torch.stack([left, top, right, bottom], dim=-1)
        colours = (corners[:, None] & bits).bool().expand(len(pixels), -1, -1)
        areas, order = inside.flatten(2).sum(dim=-1).sort(descending=True, stable=True)
        values = torch.cat([colours, boxes], dim=-1).take_along_dim(order[..., None], dim=1)
        values = values * (areas > 0)[..., None]
        return Regions(values, values[..., 3:], areas > 0)


def _pixels(frame: Image) -> Tensor:
    return torch.from_numpy(np.array(frame)).permute(2, 0, 1) / 255


def _extent(filled: Tensor) -> tuple[Tensor, Tensor]:
    """Where the True part of `filled` [..., n] begins and ends, in [0, 1]."""
    size = filled.shape[-1]
    return filled.byte().argmax(dim=-1) / size, 1 - filled.flip(-1).byte().argmax(dim=-1) / size
