"""When a video is sampled, and reading those frames for each stream. It needs no torch."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from PIL.Image import Image
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from lfan.config.schema import Config
from lfan.runtime.lanes import Pending
from lfan.structures import Features
from lfan.video.excerpts import frames_of_clips
from lfan.video.reader import Video, VideoError


class Sampling(Config):
    frames: PositiveInt = Field(default=26, le=100_000)
    fps: PositiveFloat | None = None  # sample at this rate, so that `frames` is only an upper limit

    @model_validator(mode="after")
    def _limit_is_deliberate(self) -> Self:
        if self.fps and "frames" not in self.model_fields_set:
            raise ValueError("with `fps`, set `frames` too: it is the most that a video may get")
        return self

    def instants(self, video: Video) -> np.ndarray:
        """When the video is sampled, in seconds: [T]."""
        at_rate = video.duration * self.fps if self.fps else self.frames
        return video.instants(max(1, round(min(at_rate, self.frames))))


class Preparer(Protocol):
    offsets: Sequence[float]

    def prepare(self, frame: Image) -> Any: ...


class PreparedVideo(NamedTuple):
    """By stream: the times [T, len(offsets)] of each row's frames, and the prepared frame at each time."""

    video: Video
    windows: dict[str, np.ndarray]
    frames: dict[str, dict[float, Any]]


def read_clips(
    clips: Sequence[Video], streams: Sequence[Mapping[str, tuple[Sampling, Preparer]]]
) -> Iterator[tuple[int, PreparedVideo | VideoError]]:
    """Read clips of one file in one pass. Each is yielded with its number soon after its last frame.

    A clip with a sample in a damaged stretch gets an error, and the others go on.
    """
    windows = [
        {name: sampling.instants(clip)[:, None] + it.offsets for name, (sampling, it) in own.items()}
        for clip, own in zip(clips, streams, strict=True)
    ]
    wanted = [{name: set(times.flat) for name, times in of_clip.items()} for of_clip in windows]
    waiting = [set().union(*of_clip.values()) for of_clip in wanted]
    reading = {
        number: PreparedVideo(clip, windows[number], {name: {} for name in windows[number]})
        for number, clip in enumerate(clips)
    }
    finished: list[int] = []
    for frame, served in frames_of_clips(clips, waiting):
        # Clips are released one frame late, so that the last waits until a damaged file has been read on.
        yield from ((number, reading.pop(number)) for number in finished)
        served, finished = {number: served[number] for number in served if number in reading}, []
        if isinstance(frame, VideoError):
            for number in served:
                del reading[number]
                yield number, frame
            continue
        # Frames are prepared as they are decoded, so that only one is ever held at full size.
        pixels: dict[str, Any] = {}
        for number, times in served.items():
            for name, frames in reading[number].frames.items():
                for time in wanted[number][name].intersection(times):
                    if name not in pixels:
                        pixels[name] = streams[number][name][1].prepare(frame)
                    frames[time] = pixels[name]
            waiting[number].difference_update(times)
        finished = [number for number in served if not waiting[number]]
    yield from reading.items()


def all_streams(streams: Mapping[str, Pending[Features]], video: Video) -> Pending[dict[str, Features]]:
    """Its result raises VideoError if any features are not finite."""

    def result() -> dict[str, Features]:
        features = {name: stream.result() for name, stream in streams.items()}
        for name, stream in features.items():
            if not all(np.isfinite(array).all() for array in stream.arrays().values()):
                remedy = "Check the weights, or set the recipe's `dtype` to float32."
                raise VideoError(video.path, f"its {name!r} features are not finite. {remedy}")
        return features

    return Pending(result, [job for stream in streams.values() for job in stream.jobs])
