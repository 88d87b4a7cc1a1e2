"""What every layout of another program's features provides."""

from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from lfan.structures import Features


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


def holds_frames(array: np.ndarray) -> bool:
    """Whether it, or a dataset still on disk, is numbers of shape [T, D] or [D]."""
    return array.dtype.kind in "fiu" and len(array.shape or ()) in (1, 2) and 0 not in array.shape


def outline_frames(array: np.ndarray) -> Outline:
    """Of an array [T, D] or [D], of which only the first row is read."""
    return Outline(len(array), np.array(array[0])) if array.ndim == 2 else Outline(None, np.array(array[()]))
