"""A caption for each shot of a video."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from PIL.Image import Image

from lfan.inference.ranking import Ranker, rank_in_batches
from lfan.inference.subtitles import Segment, merge_repeats
from lfan.runtime.progress import track
from lfan.video.excerpts import Excerpt
from lfan.video.reader import Video, VideoError

Progress = Callable[[float], object]
# From clips of one file to each one's number and its prepared frames or error, in any order.
ClipReader = Callable[[Sequence[Video]], Iterable[tuple[int, Any]]]

CUTTING_SHARE = 0.3  # of the progress that is reported

log = logging.getLogger(__name__)


def caption_shots(
    model: Ranker[Any],
    video: Video,
    progress: Progress | None = None,
    read_clips: ClipReader | None = None,
    embed: Callable[[Image], np.ndarray] | None = None,
) -> list[Segment]:
    """`read_clips` stands in for the model's `prepare`, if it can read all shots in one pass.

    `embed` gives one frame's features, which help to find the cuts.
    """
    from lfan.video.shots import find_spans  # it brings OpenCV

    report = progress or (lambda _: None)
    watched = _Watched(video, lambda done: report(CUTTING_SHARE * done))
    spans = [(video.start + start, video.start + end) for start, end in find_spans(watched, embed)]
    shots = [Excerpt(video, *span) for span in spans]
    numbers: list[int] = []

    def prepared() -> Iterator[Any]:
        for number, shot in read_clips(shots) if read_clips else _one_by_one(model, shots):
            report(CUTTING_SHARE + (1 - CUTTING_SHARE) * len(numbers) / len(shots))
            numbers.append(number)
            yield shot

    segments, errors = [], []
    places = track(range(len(shots)), f"Shots of {video.path.name}")
    for place, outcome in zip(places, rank_in_batches(model, prepared()), strict=True):
        start, end = (round(time, 3) for time in spans[numbers[place]])
        if isinstance(outcome, VideoError):
            log.warning("No caption from %.1f to %.1f s of %s", start, end, outcome)
            errors.append(outcome)
        elif not outcome[0].blank:
            segments.append(Segment(start, end, outcome[0].text))
    if len(errors) == len(shots):
        raise errors[0]
    report(1.0)
    return merge_repeats(sorted(segments, key=lambda segment: segment.start))


def _one_by_one(model: Ranker[Any], shots: Sequence[Video]) -> Iterator[tuple[int, Any]]:
    for number, shot in enumerate(shots):
        try:
            yield number, model.prepare(shot)
        except VideoError as error:
            yield number, error


class _Watched(Video):
    """Reports the furthest that `video` has been read."""

    def __init__(self, video: Video, progress: Progress) -> None:
        self.video, self.progress, self.done = video, progress, 0.0
        self.path, self.start, self.duration = video.path, video.start, video.duration

    def frames_or_errors_at(self, times: Iterable[float]) -> Iterator[tuple[Any, list[float]]]:
        for frame, served in self.video.frames_or_errors_at(times):
            self.done = max(self.done, min(served[-1] / self.duration, 1.0))
            self.progress(self.done)
            yield frame, served
