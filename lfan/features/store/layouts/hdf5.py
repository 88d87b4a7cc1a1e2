"""HDF5 files that name their videos, as CARE's and HMN's do, and the way into any HDF5 file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import h5py
import numpy as np

from lfan.features.store.layouts.base import Outline, holds_frames, outline_frames
from lfan.runtime.errors import LfanError
from lfan.structures import Features

OBJECTS = "feats"  # in each video's group of HMN's `vg_objects`


@contextmanager
def open_hdf5(path: Path) -> Iterator[h5py.File]:
    try:
        with h5py.File(path, "r") as file:
            yield file
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:  # h5py's names for damage
        raise LfanError(f"{path} cannot be read as HDF5 ({error}). Copy it again.") from error


def member(group: h5py.Group, name: str) -> h5py.Dataset | h5py.Group | None:
    """A virtual dataset that was copied without its sources would read as zeros."""
    if isinstance(item := group.get(name), h5py.Dataset) and item.is_virtual:
        raise LfanError(
            f"{group.file.filename}: {name!r} stands for values kept elsewhere. "
            "Name the files that hold them; a * in the name joins several."
        )
    return item


class NamedVideos:
    """A dataset [T, D] or [D] for each video, or a group with its objects [N, D]."""

    def __init__(self, path: Path) -> None:
        self.path = path
        frames, objects = {}, {}
        with open_hdf5(path) as file:
            for name in file:
                if not isinstance(name, str):  # h5py gives bytes for what is not UTF-8
                    raise LfanError(f"{path}: the name {name!r} is not UTF-8. Write the file again.")
                item, origin = member(file, name), f"{path}: {name!r}"
                # Scalars such as CARE's `max_len` are not videos.
                if isinstance(item, h5py.Dataset) and holds_frames(item):
                    frames[name] = outline_frames(item)
                elif isinstance(item, h5py.Group) and (found := _outline_objects(item, origin)):
                    objects[name] = found
        if not frames and not objects:
            raise LfanError(f"{path} has no dataset of shape [frames, width]. It needs one for each video.")
        self.outlines = frames or objects
        self.layout = "a dataset for each video" if frames else "objects of each video, as in HMN"

    def read(self, video_id: str) -> Features:
        with open_hdf5(self.path) as file:
            if self.outlines[video_id].regions is None:
                return Features(np.atleast_2d(file[video_id][()]))
            values = file[video_id][OBJECTS][()]
        count = len(values)
        # The file does not say where or when an object is seen, so each has the whole frame.
        boxes = np.tile(np.array([0, 0, 1, 1], np.float32), (1, count, 1))
        return Features(values[None] if count else np.empty((1, 0, 0)), boxes, mask=np.ones((1, count), bool))


def _outline_objects(group: h5py.Group, origin: str) -> Outline | None:
    objects = member(group, OBJECTS)
    if not isinstance(objects, h5py.Dataset) or not objects.ndim:
        return None
    if not len(objects):
        return Outline(None, np.empty(0, np.float32), regions=0)
    if objects.ndim != 2 or not holds_frames(objects):
        raise LfanError(f"{origin}: `{OBJECTS}` must be numbers of shape [objects, width].")
    return Outline(None, objects[0], regions=len(objects))
