"""Cutting a video into its shots, or into spans that each deserve one caption."""

import math
from bisect import bisect
from collections import deque
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np
from PIL.Image import Image

from lfan.video.reader import Video, VideoError

MAX_HOURS = 24
SHORTEST, LONGEST = 1.25, 15.0  # seconds: time to read a caption, and the length of a typical training clip
LOOKS_PER_SECOND = 10.0
THUMBNAIL = (96, 54)
# As in PySceneDetect's ContentDetector: the mean change of hue (of 180), saturation and value (of 255).
LEAST_CHANGE, HSV_SCALES = 27.0, (180 / 255, 1, 1)
# A cut counts only if the colours in this many seconds after it differ from those in as many before it.
# That ignores fast motion, flashes, and a dialogue that cuts back and forth.
CONTEXT = 4.0
LEAST_NOVELTY = 0.06
# A model's features get a say on cuts of at least this novelty, at the cost of one frame for each.
LEAST_WEIGHED, MOST_WEIGHED_PER_SECOND = 0.02, 0.5

Embedder = Callable[[Image], np.ndarray]
Progress = Callable[[float], object]


def find_spans(
    video: Video, embed: Embedder | None = None, progress: Progress = lambda _: None
) -> list[tuple[float, float]]:
    """The shots, with each long one in equal parts."""
    return [
        span
        for start, end in find_shots(video, embed, progress)
        for span in pairwise(np.linspace(start, end, math.ceil((end - start) / LONGEST) + 1).tolist())
    ]


def find_shots(
    video: Video, embed: Embedder | None = None, progress: Progress = lambda _: None
) -> list[tuple[float, float]]:
    """Starts and ends, in seconds, that cover the video. Of two cuts too close, the greater change wins."""
    if video.duration > MAX_HOURS * 3600:
        raise VideoError(video.path, f"it is longer than the limit of {MAX_HOURS} hours. Cut it into parts.")
    edges, cuts = [0.0, video.duration], sorted(_cuts(video, progress), reverse=True)
    for novelty, time in _weighed(cuts, video, embed, progress) if embed else cuts:
        place = bisect(edges, time)
        if novelty >= LEAST_NOVELTY and min(time - edges[place - 1], edges[place] - time) >= SHORTEST:
            edges.insert(place, time)
    return list(pairwise(edges))


def _weighed(
    cuts: list[tuple[float, float]], video: Video, embed: Embedder, progress: Progress
) -> list[tuple[float, float]]:
    """Scale each novelty by how far the features change there. The cuts come and go greatest first.

    The measure is the video's median change, since each backbone has a scale of its own.
    """
    most = math.ceil(video.duration * MOST_WEIGHED_PER_SECOND)
    weighed = sorted((cut for cut in cuts[:most] if cut[0] >= LEAST_WEIGHED), key=lambda cut: cut[1])
    if len(weighed) < 2:
        return cuts
    edges = np.array([0.0, *(time for _, time in weighed), video.duration])
    rows = []  # one between each two edges
    for frame, times in video.frames_or_errors_at((edges[:-1] + edges[1:]) / 2):
        if isinstance(frame, VideoError):
            return cuts
        progress(1.0)  # so that the caller can still cancel
        rows += [embed(frame)] * len(times)
    features = np.array(rows, np.float32)
    features /= np.linalg.norm(features, axis=1, keepdims=True).clip(min=1e-12)
    changes = []
    for after, (_, time) in enumerate(weighed, start=1):
        first, stop = np.searchsorted(edges, [time - CONTEXT, time + CONTEXT])
        changes.append(1 - (features[max(first - 1, 0) : after] @ features[after:stop].T).max())
    if not (usual := np.median(changes)) > 1e-6:
        return cuts
    scales = np.square(np.array(changes) / usual).tolist()
    scaled = [(novelty * scale, time) for (novelty, time), scale in zip(weighed, scales, strict=True)]
    return sorted([*scaled, *cuts[len(weighed) :]], reverse=True)


def _cuts(video: Video, progress: Progress) -> Iterator[tuple[float, float]]:
    """Each cut's novelty and time. Only the last few seconds' palettes are held."""
    before: np.ndarray | None = None
    recent: deque[tuple[float, np.ndarray]] = deque(maxlen=int(2 * CONTEXT * LOOKS_PER_SECOND) + 1)
    waiting: deque[float] = deque()
    looks = [look / LOOKS_PER_SECOND for look in range(math.ceil(video.duration * LOOKS_PER_SECOND))]
    for frame, (time, *_) in video.frames_or_errors_at(looks):
        progress(time / video.duration)
        if isinstance(frame, VideoError):
            continue
        while waiting and time >= waiting[0] + CONTEXT:
            yield _novelty(recent, waiting[0]), waiting.popleft()
        thumbnail = frame.resize(THUMBNAIL, reducing_gap=1)
        recent.append((time, _palette(np.asarray(thumbnail))))
        colours = np.asarray(thumbnail.convert("HSV")) * np.array(HSV_SCALES)
        if before is not None and np.abs(colours - before).mean() >= LEAST_CHANGE:
            waiting.append(time)
        before = colours
    yield from ((_novelty(recent, cut), cut) for cut in waiting if cut < video.duration)


def _palette(pixels: np.ndarray) -> np.ndarray:
    """RGB [H, W, 3] to the square root of its colour histogram, a unit vector [512]."""
    colours = (pixels // 32).reshape(-1, 3) @ [64, 8, 1]
    return np.sqrt(np.bincount(colours, minlength=512) / len(colours))


def _novelty(recent: deque[tuple[float, np.ndarray]], cut: float) -> float:
    """From 0, when two frames on either side have the same colours, to 1, when none share any."""
    times, palettes = map(np.array, zip(*recent, strict=True))
    first_after = int(np.searchsorted(times, cut))
    # The frame before the cut counts however long it has been on screen.
    first = min(int(np.searchsorted(times, cut - CONTEXT)), first_after - 1)
    return 1 - float((palettes[first:first_after] @ palettes[first_after:].T).max())
