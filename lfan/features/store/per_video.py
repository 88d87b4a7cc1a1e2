"""Features that another program wrote, read in place, one video at a time."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from lfan.features.store.layouts import open_files
from lfan.features.store.layouts.base import FeatureFile, Outline
from lfan.runtime.errors import LfanError
from lfan.structures import Features

MAX_VALUES_PER_VIDEO = 2**28  # RMN's regions have 2**21


class ForeignStream:
    """The files of one stream, as one set of videos with one width and one number of regions."""

    def __init__(self, files: Sequence[FeatureFile]) -> None:
        self.homes: dict[str, FeatureFile] = {}
        self.outlines: dict[str, Outline] = {}
        for file in files:
            for video_id, outline in file.outlines.items():
                if (home := self.homes.setdefault(video_id, file)) is not file:
                    raise LfanError(f"{video_id!r} is in both {home.path} and {file.path}. Keep it in one.")
                self.outlines[video_id] = outline
        kinds = {
            (len(outline.first_vector), outline.regions is not None): video_id
            for video_id, outline in self.outlines.items()
            if outline.regions != 0
        }
        if not kinds:
            raise LfanError(f"{files[0].path} has no object in any video. Extract it again.")
        if len(kinds) > 1:
            one, other, *_ = (
                f"{video_id!r} is {width} wide{' with regions' * regions}"
                for (width, regions), video_id in kinds.items()
            )
            raise LfanError(f"{files[0].path}: {one} and {other}. Keep each stream in its own files.")
        ((self.width, _),) = kinds
        self.regions = max(outline.regions or 0 for outline in self.outlines.values())

    def read(self, video_id: str) -> Features:
        """`values` are float32: [T, D], or [T, N, D] with N the most regions that any video has."""
        home = self.homes[video_id]
        features = home.read(video_id)
        with np.errstate(over="ignore", invalid="ignore"):
            values = features.values.astype(np.float32)
        if not np.isfinite(values).all():
            raise LfanError(f"{home.path}: the features of {video_id!r} are not finite. Extract them again.")
        if features.mask is None or features.boxes is None or values.shape[1] == self.regions:
            return replace(features, values=values)
        frames, found = features.mask.shape
        padding = [(0, 0), (0, self.regions - found), (0, 0)]
        return Features(
            np.pad(values.reshape(frames, found, self.width), padding),
            np.pad(features.boxes, padding),
            np.pad(features.mask, padding[:2]),
        )


class PerVideoReader:
    """`files` has each stream's file, folder or pattern. With `frames`, all videos get that length.

    With `stride`, they keep one in so many of those frames.
    """

    def __init__(
        self,
        files: Mapping[str, Path],
        row_ids: Sequence[str] | None = None,
        frames: int | None = None,
        stride: int = 1,
    ) -> None:
        self.streams = {name: ForeignStream(open_files(path, name, row_ids)) for name, path in files.items()}
        self.frames, self.stride = frames, stride

    def fingerprints(self) -> dict[str, str]:
        """The videos that every stream has. Only lengths and first rows are hashed, for speed."""
        streams = [stream for _, stream in sorted(self.streams.items())]
        fingerprints = {}
        for video_id in sorted(set.intersection(*(set(stream.outlines) for stream in streams))):
            self._length(video_id)
            outlines = [stream.outlines[video_id] for stream in streams]
            lengths = tuple(outline.frames or 1 for outline in outlines)
            rows = np.concatenate([outline.first_vector for outline in outlines])
            fingerprints[video_id] = hashlib.sha256(repr(lengths).encode() + rows.tobytes()).hexdigest()
        return fingerprints

    def read(self, video_id: str) -> dict[str, Features]:
        length = self._length(video_id)
        return {name: stream.read(video_id).resampled(length) for name, stream in self.streams.items()}

    def _length(self, video_id: str) -> int:
        lengths = {
            name: frames
            for name, stream in self.streams.items()
            if (frames := stream.outlines[video_id].frames)
        }
        if not self.frames and len(set(lengths.values())) > 1:
            raise LfanError(
                f"The streams of {video_id!r} differ in their frames: {lengths}. "
                "Set data.feature_frames to sample the same number from each."
            )
        length = self.frames or max(lengths.values(), default=1)
        for name, stream in self.streams.items():
            if length * (stream.regions or 1) * stream.width > MAX_VALUES_PER_VIDEO:
                raise LfanError(
                    f"With {length:,} frames, the {name} stream of {video_id!r} is past the limit of "
                    f"{MAX_VALUES_PER_VIDEO:,} values. Set data.feature_frames to fewer."
                )
        return -(-length // self.stride)
