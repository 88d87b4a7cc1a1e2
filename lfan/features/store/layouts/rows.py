"""RMN's and D-LSG's HDF5 files, which hold a row for each video and no ids."""

import re
from collections.abc import Sequence
from pathlib import Path

import h5py
import numpy as np

from lfan.features.store.layouts.base import Outline
from lfan.features.store.layouts.hdf5 import member, open_hdf5
from lfan.runtime.errors import LfanError, some_of
from lfan.structures import Features

FRAMES, REGIONS, BOXES = "feats", "vfeats", "sfeats"
JOINED_WIDTH = 2560
COLUMNS = {"appearance": slice(0, 1536), "motion": slice(1536, JOINED_WIDTH)}
USUAL_ROW_IDS = {1_970: "vid1..vid1970", 10_000: "video0..video9999"}  # MSVD and MSR-VTT
BOX_SLACK = 0.5  # detectors overshoot the frame a little; boxes in pixels do so by far more


def count_rows(path: Path) -> int | None:
    """None if the file has another layout."""
    with open_hdf5(path) as file:
        dataset = _values(file, stream="")
        return None if dataset is None else len(dataset)


def open_rows(paths: Sequence[Path], stream: str, row_ids: Sequence[str] | None) -> list["Rows"]:
    """The shards of one stream, joined in the order of `paths`."""
    counts = [count_rows(path) or 0 for path in paths]
    names = [path.name for path in paths]
    holder = f"{paths[0]} has" if len(paths) == 1 else f"{some_of(names)} in {paths[0].parent} have"
    if row_ids is None:
        example = USUAL_ROW_IDS.get(sum(counts), f"0..{sum(counts) - 1}")
        raise LfanError(f"{holder} rows and no ids. Name them in data.row_ids, as in {example}.")
    if sum(counts) != len(row_ids):
        raise LfanError(
            f"{holder} {sum(counts)} rows, but data.row_ids names {len(row_ids)} videos, so they cannot be "
            "matched. Look for a missing or extra shard, or correct data.row_ids."
        )
    if names != sorted(names, key=lambda name: re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)):
        raise LfanError(
            f"{holder} one order by name and another by number. Pad their numbers with zeros, in the order "
            "of their rows."
        )
    ends = np.cumsum(counts)
    return [
        Rows(path, stream, row_ids[end - count : end])
        for path, count, end in zip(paths, counts, ends, strict=True)
    ]


class Rows:
    """`feats` [n, T, D], or `vfeats` [n, T, N, D] with `sfeats` [n, T, N, 5]."""

    def __init__(self, path: Path, stream: str, ids: Sequence[str]) -> None:
        self.path = path
        self.rows = {video_id: row for row, video_id in enumerate(ids)}
        with open_hdf5(path) as file:
            if (values := _values(file, stream)) is None:
                raise LfanError(f"{path} has no `{FRAMES}` or `{REGIONS}`, as the other shards do. Move it.")
            self.has_regions = values.ndim == 4
            if self.has_regions:
                _check_boxes(file, values.shape)
            self.columns = slice(None) if self.has_regions else _columns(path, stream, values.shape[-1])
            first = (0, 0) if self.has_regions else (0,)
            frames, regions = values.shape[1], values.shape[2] if self.has_regions else None
            self.outlines = {
                video_id: Outline(frames, values[(row, *first, self.columns)], regions)
                for video_id, row in self.rows.items()
            }
        self.layout = f"a row of {'regions' if self.has_regions else 'frames'} for each video, as in RMN"

    def read(self, video_id: str) -> Features:
        row = self.rows[video_id]
        with open_hdf5(self.path) as file:
            if not self.has_regions:
                return Features(file[FRAMES][row, :, self.columns])
            values, boxes = file[REGIONS][row], file[BOXES][row, :, :, :4]
        if not ((boxes >= -BOX_SLACK) & (boxes <= 1 + BOX_SLACK)).all():
            raise LfanError(
                f"{self.path}: the boxes of {video_id!r} are not fractions of the frame. "
                f"Divide `{BOXES}` by the frame's width and height."
            )
        return Features(values, boxes.clip(0, 1).astype(np.float32), mask=values.any(axis=-1))


def _values(file: h5py.File, stream: str) -> h5py.Dataset | None:
    """A file that holds both kinds gives its regions to the stream of that name."""
    kinds = [(FRAMES, 3), (REGIONS, 4)]
    for name, axes in reversed(kinds) if stream == "regions" else kinds:
        if isinstance(item := member(file, name), h5py.Dataset) and item.ndim == axes:
            if item.dtype.kind not in "fiu" or 0 in item.shape:
                raise LfanError(f"{file.filename}: `{name}` holds no numbers. Extract it again.")
            return item
    return None


def _check_boxes(file: h5py.File, shape: tuple[int, ...]) -> None:
    boxes = member(file, BOXES)
    fitting = [(*shape[:3], 5), (*shape[:3], 4)]
    if not isinstance(boxes, h5py.Dataset) or boxes.shape not in fitting or boxes.dtype.kind not in "fiu":
        raise LfanError(
            f"{file.filename} needs `{BOXES}` of shape {list(fitting[0])}: the boxes of its `{REGIONS}`."
        )


def _columns(path: Path, stream: str, width: int) -> slice:
    if stream in COLUMNS and width != JOINED_WIDTH:
        raise LfanError(
            f"{path} is {width} wide, not RMN's {JOINED_WIDTH}, so its {stream} columns are unknown. "
            "Give the stream another name, such as `frames`, to read them all."
        )
    return COLUMNS.get(stream, slice(None))
