"""What passes between the stages. Importing this loads no torch, so that stores can be read without it.

Shapes throughout the package: B videos, T frames, N regions a frame, C captions (or hypotheses) a video,
L tokens, V vocabulary entries. A mask is True where there is data. Padded frames come last.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, NamedTuple, Self

import numpy as np
from pydantic import StringConstraints

from lfan.runtime.errors import LfanError

if TYPE_CHECKING:
    import torch
    from torch import Tensor

# A stream's name becomes a folder's name.
StreamName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]


@dataclass(frozen=True)
class StreamShape:
    width: int
    regions: bool


@dataclass(frozen=True)
class Features:
    """One stream of one video.

    A frame stream has `values` [T, D] alone. A region stream has `values` [T, N, D], best region first;
    `boxes` [T, N, 4] as (x1, y1, x2, y2) in [0, 1] of the upright frame; and `mask` [T, N], True where
    a region was found.
    """

    values: np.ndarray
    boxes: np.ndarray | None = None
    mask: np.ndarray | None = None

    @property
    def shape(self) -> StreamShape:
        return StreamShape(self.values.shape[-1], regions=self.values.ndim == 3)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}


@dataclass(frozen=True)
class Stream:
    """One stream of a batch of videos.

    Frames: `values` [B, T, D], `mask` [B, T]. Regions: `values` [B, T, N, D], `mask` [B, T, N],
    `boxes` [B, T, N, 4].
    """

    values: Tensor
    mask: Tensor
    boxes: Tensor | None = None

    def to(self, device: torch.device) -> Self:
        """Move, then widen to float32, so that the transfer is of the stored half-size values."""
        moved = self.map(lambda tensor: move(tensor, device))
        return replace(moved, values=moved.values.float())

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return type(self)(
            change(self.values), change(self.mask), None if self.boxes is None else change(self.boxes)
        )


Streams = Mapping[str, Stream]


def require_equal_frames(frames: Mapping[str, int]) -> None:
    """Encoders pair the streams frame by frame. `frames` is the count of each stream, by name."""
    counts = list(frames.values())
    if any(count != counts[0] for count in counts):
        raise LfanError(
            f"A video's streams differ in their frames: {dict(frames)}. Extract them with one recipe or, "
            "for ready-made features, set data.feature_frames to sample the same number from each."
        )


def move(tensor: Tensor, device: torch.device) -> Tensor:
    """Only copies to CUDA are asynchronous: its kernels wait for them, while a CPU could read too early."""
    return tensor.to(device, non_blocking=device.type == "cuda")


@dataclass(frozen=True)
class Memory:
    """Something to attend to: `values` [B, K, D] and `mask` [B, K]."""

    values: Tensor
    mask: Tensor


@dataclass(frozen=True)
class Tracks:
    """Regions ordered so that slot n follows one object through time.

    `values` [B, T, N, D], zero where `mask` [B, T, N] is False; `boxes` [B, T, N, 4].
    """

    values: Tensor
    mask: Tensor
    boxes: Tensor


@dataclass(frozen=True)
class Encoded:
    """What every encoder hands to every decoder."""

    pooled: Tensor  # [B, D]
    memories: dict[str, Memory]
    frames: Memory  # one row for each input frame
    tracks: Tracks | None = None
    # For display: the boxes [B, T, M, 4] of DyReg's M regions, which may reach beyond the frame.
    moving_regions: Tensor | None = None


@dataclass(frozen=True)
class EncodedWidths:
    """The last axis of each part of `Encoded`, from which a decoder is built."""

    pooled: int
    memories: dict[str, int]
    frames: int
    tracks: int | None = None


class SpecialIds(NamedTuple):
    """A tokenizer's ids that stand for no text. They may lie anywhere in its vocabulary, and must differ."""

    pad: int
    start: int
    end: int
    unknown: int
