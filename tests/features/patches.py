"""A plug-in: an extractor of tokens, and an encoder that says nothing of what it reads."""

import numpy as np
import torch

from lfan.parts import Encoded, EncodedWidths, Encoder, Extractor, Memory


class Patches(Extractor):
    """The brightest colour of each quarter of the frame."""

    stream_kind = "tokens"

    def __init__(self, config):
        super().__init__()

    def prepare(self, frame):
        return torch.from_numpy(np.array(frame)).permute(2, 0, 1) / 255

    def forward(self, pixels):
        return torch.nn.functional.adaptive_max_pool2d(pixels[:, 0], 2).flatten(2).mT


class UndeclaredPatches(Patches):
    stream_kind = "frames"


class SideBySide(Encoder):
    def __init__(self, config, streams):
        super().__init__()
        width = sum(shape.width for shape in streams.values())
        self.widths = EncodedWidths(width, {"video": width}, width)

    def forward(self, streams):
        values = torch.cat([stream.values for stream in streams.values()], dim=-1)
        frames = Memory(values, streams["motion"].mask)
        return Encoded(values[:, 0], {"video": frames}, frames)


PARTS = {"patches": Patches, "undeclared_patches": UndeclaredPatches, "side_by_side": SideBySide}
