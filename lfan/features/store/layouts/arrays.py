"""Features as numpy arrays: X-modaler's file for each video, and CLIP4Caption's one pickle."""

from pathlib import Path
from typing import Any

import numpy as np

from lfan.features.store.layouts.base import holds_frames, outline_frames
from lfan.runtime.errors import LfanError
from lfan.structures import Features

ARRAY_SUFFIXES = (".npy", ".npz")


class ArrayFile:
    """One video's [T, D] or [D]. Its id is the file's stem."""

    layout = "an array file for each video"

    def __init__(self, path: Path) -> None:
        self.path = path
        self.outlines = {path.stem: outline_frames(self._array())}

    def read(self, video_id: str) -> Features:
        return Features(np.array(self._array(), ndmin=2))

    def _array(self) -> np.ndarray:
        try:
            # Mapped, so that an outline reads one row. The content decides between npy and npz.
            content = np.load(self.path, mmap_mode="r", allow_pickle=False)
            if not isinstance(content, np.ndarray):
                with content as archive:  # of several arrays, one must be called `features`
                    name = archive.files[0] if len(archive.files) == 1 else "features"
                    content = archive[name]
        except KeyError:
            raise LfanError(f"{self.path} holds several arrays. Name the one to read `features`.") from None
        except Exception as error:  # a damaged header or archive can raise almost anything
            raise LfanError(
                f"{self.path} is damaged, or holds objects and not a plain array. Save it again."
            ) from error
        return _checked(content, str(self.path))


class PickledArrays:
    """A dict from ids to arrays [T, D] or [D], which stays in memory."""

    layout = "a pickle of arrays by id"

    def __init__(self, path: Path, content: Any) -> None:
        if not isinstance(content, dict) or not content:
            raise LfanError(f"{path} must map each video's id to an array of shape [frames, width].")
        self.path = path
        self.arrays = {str(name): _checked(array, f"{path}: {name!r}") for name, array in content.items()}
        self.outlines = {name: outline_frames(array) for name, array in self.arrays.items()}

    def read(self, video_id: str) -> Features:
        return Features(np.atleast_2d(self.arrays[video_id]))


def _checked(array: Any, origin: str) -> np.ndarray:
    if not isinstance(array, np.ndarray) or not holds_frames(array):
        raise LfanError(f"{origin} is not an array of numbers of shape [frames, width]. Extract it again.")
    return array
