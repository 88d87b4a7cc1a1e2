"""What every layout of another program's features provides."""

import math
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from lfan.runtime.errors import LfanError
from lfan.structures import Features

MAX_VALUES_PER_VIDEO = 2**28  # RMN's regions have 2**21; a header can claim any number
MAX_WIDTH = 2**17  # a 7 × 7 map of 2048 channels fits


class Outline(NamedTuple):
    """What is known of a video without reading all of it."""

    frames: int | None  # None if its values stand for the whole video
    first_vector: np.ndarray  # [D]; empty if the video has no objects
    regions: int | None = None


class FeatureFile(Protocol):
    path: Path
    layout: str  # in words, for `lfan inspect`
    outlines: dict[str, Outline]

    def read(self, video_id: str) -> Features:
        """In the file's own dtype. Values that stand for the whole video come as one frame."""
        ...


class Array(Protocol):
    """An array, which may still be on disk."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...


def holds_frames(array: Array) -> bool:
    """Whether it is numbers of shape [T, D] or [D]."""
    return array.dtype.kind in "fiu" and len(array.shape or ()) in (1, 2) and 0 not in array.shape


def check_size(shape: tuple[int, ...], origin: str) -> None:
    if shape[-1] > MAX_WIDTH:
        raise LfanError(f"{origin} is {shape[-1]:,} wide, past the limit of {MAX_WIDTH:,}. Pool it.")
    if math.prod(shape) > MAX_VALUES_PER_VIDEO:
        raise LfanError(
            f"{origin} has shape {list(shape)}, past the limit of {MAX_VALUES_PER_VIDEO:,} values for "
            "one video. Keep fewer frames."
        )


def outline_frames(array: np.ndarray, origin: str) -> Outline:
    """Of an array [T, D] or [D], of which only the first row is read."""
    check_size(array.shape, origin)
    return Outline(len(array), np.array(array[0])) if array.ndim == 2 else Outline(None, np.array(array[()]))
