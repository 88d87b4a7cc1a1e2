"""What passes between the stages. Importing this loads no torch, so that stores can be read without it.

Shapes throughout the package: B videos, T frames, N regions or tokens a frame, C captions (or hypotheses)
a video, L tokens of text, V vocabulary entries. A mask is True where there is data. Padded frames come last.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple, Self

import numpy as np
from pydantic import StringConstraints

if TYPE_CHECKING:
    import torch
    from torch import Tensor

# A stream's name becomes a folder's name.
StreamName = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")]
# For each frame: one vector; N vectors with boxes; or N without, such as a vision tower's patches.
StreamKind = Literal["frames", "regions", "tokens"]


@dataclass(frozen=True)
class StreamShape:
    width: int
    kind: StreamKind

    @property
    def regions(self) -> bool:
        return self.kind == "regions"


@dataclass(frozen=True)
class Features:
    """One stream of one video. Its T rows are at the middles of T equal parts of the video.

    Frames have `values` [T, D] alone. Tokens have `values` [T, N, D] and `mask` [T, N]. Regions have those,
    best first, and `boxes` [T, N, 4] as (x1, y1, x2, y2) in [0, 1] of the upright frame.
    """

    values: np.ndarray
    boxes: np.ndarray | None = None
    mask: np.ndarray | None = None

    @property
    def kind(self) -> StreamKind:
        return "regions" if self.boxes is not None else "frames" if self.mask is None else "tokens"

    @property
    def shape(self) -> StreamShape:
        return StreamShape(self.values.shape[-1], self.kind)

    def arrays(self) -> dict[str, np.ndarray]:
        return {name: array for name, array in vars(self).items() if array is not None}

    def resampled(self, length: int) -> Features:
        """At the middles of `length` equal parts. A shorter stream repeats its rows."""
        if (held := len(self.values)) == length:
            return self
        chosen = (2 * np.arange(length) + 1) * held // (2 * length)
        return Features(**{name: array[chosen] for name, array in self.arrays().items()})


@dataclass(frozen=True)
class Stream:
    """One stream of a batch of videos.

    Frames: `values` [B, T, D], `mask` [B, T]. Tokens: `values` [B, T, N, D], `mask` [B, T, N]. Regions
    have those and `boxes` [B, T, N, 4].
    """

    values: Tensor
    mask: Tensor
    boxes: Tensor | None = None

    @property
    def kind(self) -> StreamKind:
        return "regions" if self.boxes is not None else "tokens" if self.mask.ndim == 3 else "frames"

    def to(self, device: torch.device) -> Self:
        """Move, then widen to float32, so that the transfer is of the stored half-size values."""
        moved = self.map(lambda tensor: move(tensor, device))
        return replace(moved, values=moved.values.float())

    def map(self, change: Callable[[Tensor], Tensor]) -> Self:
        return replace(self, **{name: change(part) for name, part in vars(self).items() if part is not None})


@dataclass(frozen=True, kw_only=True)
class UnpairedStream(Stream):
    """A stream of a batch in which some video's streams differ in their frames. Padding can hide that."""

    lengths: Tensor  # [B]: each video's frames


Streams = Mapping[str, Stream]


def move(tensor: Tensor, device: torch.device) -> Tensor:
    """Only copies to CUDA are asynchronous: its kernels wait for them, while a CPU could read too early."""
    return tensor.to(device, non_blocking=device.type == "cuda")


@dataclass(frozen=True)
class Memory:
    """Something to attend to: `values` [B, K, D] and `mask` [B, K]."""

    values: Tensor
    mask: Tensor
    # For reports: its last entries are `Encoded.frames`, one for one. Sharing their mask says so too.
    ends_with_frames: bool = False
    pictures: int = 1  # for a chat: its entries are the tokens of so many frames, one after another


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
    frames: Memory  # one row for each input frame, of the longest stream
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
