"""What an extractor is."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import torch
from PIL.Image import Image
from pydantic import Field
from torch import Tensor, nn

from lfan.config.schema import PartConfig
from lfan.features.framing import Framing
from lfan.pretrained.weights import PRETRAINED, RANDOM, loading, local_file, read_state_dict
from lfan.structures import StreamKind

# A downloaded model brings its own recipe, so sizes are bounded to keep memory in check.
Side = Annotated[int, Field(gt=0, le=4096)]  # in pixels
Count = Annotated[int, Field(gt=0, le=10_000)]


class Regions(NamedTuple):
    """`values` [T, N, D], `boxes` [T, N, 4] as (x1, y1, x2, y2) in [0, 1], `mask` [T, N]. Best first."""

    values: Tensor
    boxes: Tensor
    mask: Tensor


class Extractor(nn.Module):
    """Turns the frames at and around each sampled instant into one row of features.

    The constructor takes the class's `Config` and loads the weights.
    """

    class Config(PartConfig):
        """Everything that decides the features. The store keeps it."""

    stream_kind: StreamKind = "frames"  # one that returns `Regions` need not say so
    # When the frames for one row are taken, in seconds from its instant.
    offsets: Sequence[float] = (0.0,)
    # Rows per forward pass, which bounds memory. None passes the whole video.
    rows_per_pass: int | None = 16
    runs_in_lanes = False  # each row by itself on one core, in several threads at once
    precision = "float32"  # what it multiplies in, apart from the recipe's mixed precision

    @classmethod
    def weight_files(cls, config: Any) -> list[Path]:
        """Where the weights lie on this machine, found without loading or downloading them.

        Their digest is recorded, so that other weights under the same name are noticed.
        """
        source = getattr(config, "weights", RANDOM)
        source = cls.published_url(config) if source == PRETRAINED else source
        return [] if source in (None, RANDOM) else [local_file(str(source))]

    @classmethod
    def published_url(cls, config: Any) -> str | None:
        """What `weights: pretrained` stands for."""
        return None

    @classmethod
    def published_sha256(cls, config: Any) -> str:
        """The checksum of the file at `published_url`, or as much of its start as the publisher gives."""
        return ""

    @contextmanager
    def reading_weights(self, config: Any) -> Iterator[dict[str, Any]]:
        """The block loads the tensors that `config.weights` names. Its errors say where to get them."""
        url = self.published_url(config)
        remedy = f"Download {url} and set `weights` to its path." if url else "Check `weights`."
        source = url if config.weights == PRETRAINED and url else config.weights
        with loading(getattr(config, "model", config.type), remedy):
            yield read_state_dict(source, self.published_sha256(config) if source == url else "")

    def placed_on(self, device: torch.device) -> None:
        """Called once the weights are on their device, for any change that suits it."""

    def prepare(self, frame: Image) -> Tensor:
        """Preprocess one upright RGB frame to [3, H, W]."""
        raise NotImplementedError

    def framing(self) -> Framing | None:
        """What `prepare` does, if that can be said so. Only then can the extractor be exported."""
        return None

    def groups(self, rows: int) -> list[list[int]]:
        """For an export: which of a video's rows go through `forward` together. All groups have one size."""
        return [[row] for row in range(rows)]

    def forward(self, pixels: Tensor) -> Tensor | Regions:
        """Prepared frames [T, len(offsets), 3, H, W] to frames [T, D], tokens [T, N, D] or regions."""
        raise NotImplementedError
