"""Telling from the pixels alone whether a picture shows anything."""

import math
from bisect import bisect
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np
from PIL.Image import Image

from lfan.video.excerpts import Excerpt
from lfan.video.reader import TIME_SLACK, Served, Video, VideoError

CELL = 4  # pixels on a side: averaging them quiets grain, and a thin line still shows
# In levels out of 255: how far compression moves a cell and a patch, and grain two neighbouring cells.
CELL_SLACK, PATCH_SLACK, MOST_GRAIN = 10, 4, 4
BLACK = 24  # the brightest that a bar may be
WIDEST_BAR = 0.36  # of the frame, which allows for an upright phone video on a wide screen
LOOKS_PER_SECOND, MOST_LOOKS = 60, 60 * 3600
LAG = 0.1  # a cut is found up to this many seconds late, so a shot may end with the next one's frames


def read_showing(
    read: Callable[[Sequence[Video]], Iterable[tuple[int, Any]]],
    video: Video,
    spans: Sequence[tuple[float, float]] = (),
) -> Iterator[tuple[int, Any]]:
    """By number, what `read` gives for each span or else for the whole video, but None for a blank one.

    Only a clip whose sampled frames are all flat is looked at in full, and then read where it is not.
    """
    starts, doubtful = [start for start, _ in spans[1:]], []
    showing: set[int] = set()

    def look(frame: Image, times: list[float]) -> None:
        numbers = {
            at for time in times if (at := bisect(starts, time + TIME_SLACK)) == bisect(starts, time + LAG)
        }
        if numbers - showing and not is_flat(frame):
            showing.update(numbers)

    watched = _Watched(video, look)
    shots = [Excerpt(watched, video.start + start, video.start + end) for start, end in spans]
    for number, frames in read(shots or [watched]):
        if number in showing or isinstance(frames, VideoError):
            yield number, frames
        else:
            doubtful.append(number)
    for number in doubtful:  # only now, since an open file can't be read in two places at once
        start, end = spans[number] if spans else (0, video.duration)
        until = video.start + end - LAG * (number < len(starts))
        part = showing_part(Excerpt(video, video.start + start, until))
        yield number, part and dict(read([part]))[0]


def is_flat(frame: Image) -> bool:
    """Whether it is one colour, apart from grain, compression noise and a pair of black bars."""
    cells = np.asarray(frame.reduce(CELL), np.float32)
    return any(map(_is_even, [cells, *_between_bars(cells), *_between_bars(cells.swapaxes(0, 1))]))


def showing_part(clip: Video) -> Video | None:
    """The longest stretch without a flat frame, or None if the whole clip is blank."""
    looks = clip.instants(min(math.ceil(clip.duration * LOOKS_PER_SECOND), MOST_LOOKS))
    frames = clip.frames_or_errors_at(looks)
    runs = groupby(frames, key=lambda each: isinstance(each[0], VideoError) or is_flat(each[0]))
    stretches = [[time for _, times in run for time in times] for is_empty, run in runs if not is_empty]
    if not stretches:
        return None
    longest = max(stretches, key=len)
    return Excerpt(clip, clip.start + longest[0], clip.start + longest[-1] + 2 * TIME_SLACK)


def _between_bars(cells: np.ndarray) -> list[np.ndarray]:
    """The rows of [H, W, 3] between equal black bars at the top and the bottom, if it has such bars."""
    levels = cells.mean(axis=1).max(axis=1)
    lit = np.flatnonzero(levels > (levels[0] + levels[len(cells) // 2]) / 2)
    if levels[0] > BLACK or not len(lit):
        return []
    top, bottom = lit[0], len(cells) - 1 - lit[-1]
    # Compression smears the two rows on either side of an edge.
    bars = np.concatenate([cells[: max(top - 2, 0)], cells[lit[-1] + 3 :]])
    has_bars = abs(top - bottom) <= 2 and 0 < max(top, bottom) <= WIDEST_BAR * len(cells) and _is_even(bars)
    return [cells[top + 2 : lit[-1] - 1]] if has_bars and lit[-1] - top > 3 else []


def _is_even(cells: np.ndarray) -> bool:
    """Whether nothing in [H, W, 3] stands out from its grain: no cell, and no patch of 4 by 4 cells."""
    if not cells.size:
        return True
    offsets = cells - cells.mean(axis=(0, 1), dtype=np.float64)
    grain = min(np.median(np.abs(np.diff(cells[..., 1].ravel(), prepend=0))), MOST_GRAIN)
    rows, columns = len(cells) // 4, cells.shape[1] // 4
    patches = offsets[: 4 * rows, : 4 * columns].reshape(rows, 4, columns, 4, 3).mean(axis=(1, 3))
    stray_cell, stray_patch = np.abs(offsets).max(), np.abs(patches).max(initial=0)
    return bool(stray_cell <= CELL_SLACK + 6 * grain and stray_patch <= PATCH_SLACK + 1.5 * grain)


class _Watched(Video):
    """Shows `look` each frame that is read, with the times that it serves, so none is decoded twice."""

    def __init__(self, video: Video, look: Callable[[Image, list[float]], None]) -> None:
        self.video, self.look = video, look
        self.path, self.start, self.duration = video.path, video.start, video.duration

    def frames_or_errors_at(self, times: Iterable[float]) -> Served:
        for frame, served in self.video.frames_or_errors_at(times):
            if not isinstance(frame, VideoError):
                self.look(frame, served)
            yield frame, served
