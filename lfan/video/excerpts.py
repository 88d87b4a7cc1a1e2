"""Timed parts of a video. Any number of them can share one decoding pass."""

from collections import defaultdict
from collections.abc import Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from PIL.Image import Image

from lfan.video.frame_folder import open_video
from lfan.video.reader import TIME_SLACK, Served, Video, VideoError

# Annotations often run a little past the end of their file. A part is refused when more than this many
# seconds, and most of the part, lie outside: its times are then in another unit, or of another file.
OVERHANG = 2.0
# Each unfinished clip holds its frames in memory. Where more than this overlap, the rest get another pass.
MAX_OVERLAP = 32


class VideoPart(NamedTuple):
    """`start` and `end` are in seconds on the player's clock, as subtitles count them."""

    path: Path
    start: float
    end: float


ClipSource = Path | VideoPart


def file_of(source: ClipSource) -> Path:
    return source.path if isinstance(source, VideoPart) else source


def open_clip(source: ClipSource) -> Video:
    return clip_of(open_video(file_of(source)), source)


def clip_of(video: Video, source: ClipSource) -> Video:
    """What `source` names, given its file already open."""
    return Excerpt(video, source.start, source.end) if isinstance(source, VideoPart) else video


class Excerpt(Video):
    """Reads like a file of its own: times count from `start`, and no frame comes from outside the span."""

    def __init__(self, whole: Video, start: float, end: float) -> None:
        self.whole, self.path = whole, whole.path
        last = whole.start + whole.duration
        self.start = max(start, whole.start)
        self.duration = min(end, last) - self.start
        if not start < end:
            raise VideoError(self.path, f"the part from {start:g} to {end:g} s is empty. Correct its times.")
        if self.duration <= 0 or end - start - self.duration > max(OVERHANG, self.duration):
            raise VideoError(
                self.path,
                f"the part from {start:g} to {end:g} s lies outside its picture, which runs from "
                f"{whole.start:g} to {last:g} s. Give times in seconds, and check that the file is complete.",
            )

    def frames_or_errors_at(self, times: Iterable[float]) -> Served:
        waiting = set(times)
        with closing(frames_of_clips([self], [waiting.copy()])) as frames:
            while waiting:  # the rest of the file is not decoded
                frame, served = next(frames)
                waiting.difference_update(served[0])
                yield frame, served[0]


def frames_of_clips(
    clips: Sequence[Video], times: Sequence[Collection[float]]
) -> Generator[tuple[Image | VideoError, Mapping[int, list[float]]], None, None]:
    """Decode one file for all of `clips`, which are excerpts of it or the whole.

    `times[i]` are wanted of `clips[i]`. Yields each frame that is needed, or the error of a damaged one,
    with the times that it serves by clip number.
    """
    whole = clips[0].whole if isinstance(clips[0], Excerpt) else clips[0]
    for numbers in _passes(clips):
        wanted = defaultdict(list)
        for number in numbers:
            for time in sorted(times[number]):
                wanted[_time_in_file(clips[number], time)].append((number, time))
        for frame, file_times in whole.frames_or_errors_at(wanted):
            served = defaultdict(list)
            for file_time in file_times:
                for number, time in wanted[file_time]:
                    served[number].append(time)
            yield frame, served


def _time_in_file(clip: Video, time: float) -> float:
    if not isinstance(clip, Excerpt):
        return time
    return clip.start - clip.whole.start + max(0.0, min(time, clip.duration - 2 * TIME_SLACK))


def _passes(clips: Sequence[Video]) -> Iterator[list[int]]:
    """The clips' numbers, in groups that never overlap more than MAX_OVERLAP deep. Usually there is one."""
    waiting = sorted(range(len(clips)), key=lambda number: clips[number].start)
    while waiting:
        taken, postponed = [], []
        open_until: list[float] = []
        for number in waiting:
            clip = clips[number]
            open_until = [end for end in open_until if end > clip.start]
            if len(open_until) < MAX_OVERLAP:
                open_until.append(clip.start + clip.duration)
                taken.append(number)
            else:
                postponed.append(number)
        yield taken
        waiting = postponed
