"""The one video reader: upright frames at chosen times, in one pass that skips what it can."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path
from typing import IO

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream
from PIL.Image import Image

from lfan.video import timeline
from lfan.video.container import VideoError, decoder_of, open_track
from lfan.video.damage import Damage
from lfan.video.seeking import CannotSeek, needed_frames
from lfan.video.upright import BT601, Upright

__all__ = ["TIME_SLACK", "Served", "Video", "VideoError", "VideoInfo"]

# Instants are looked up this much later. WebM rounds times to a millisecond, and would otherwise give the
# frame before the one that MP4 gives.
TIME_SLACK = 0.002

Served = Iterator[tuple[Image | VideoError, list[float]]]  # frames, and the times that each serves

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class VideoInfo:
    frames: int
    duration: float
    width: int
    height: int


class Video:
    """A video file. Times are in seconds from its first frame."""

    start = 0.0  # when a player shows the first frame, which is later if the sound begins before it
    seeks = True  # until the file turns out not to allow it
    warnings: tuple[str, ...] = ()  # faults that reading has met and got past

    def __init__(self, path: Path, content: IO[bytes] | None = None) -> None:
        """With `content`, a seekable file, `path` only names it in messages."""
        self.path, self._content, self._timeline = path, content, timeline.scan(path, content)
        self.start, self.duration = self._timeline.start, self._timeline.duration

    @property
    def is_still(self) -> bool:
        return False

    def instants(self, count: int) -> np.ndarray:
        """The middles of `count` equal segments: [count]."""
        return (np.arange(count) + 0.5) * self.duration / count

    def frames_at(self, times: Iterable[float]) -> Iterator[tuple[Image, list[float]]]:
        """Yield each frame that is on screen at any of `times`, with those times.

        Times before the start get the first frame, and times past the end the last.
        """
        for frame, served in self.frames_or_errors_at(times):
            if isinstance(frame, VideoError):
                raise frame
            yield frame, served

    def frames_or_errors_at(self, times: Iterable[float]) -> Served:
        """As `frames_at`, but a damaged stretch yields an error in place of its frames."""
        waiting = deque(sorted(set(times)))
        if self.seeks:
            try:
                yield from self._serve(waiting, seeking=True)
            except CannotSeek:
                self.seeks = False
        if not self.seeks:
            yield from self._serve(waiting, seeking=False)

    def _serve(self, waiting: deque[float], seeking: bool) -> Served:
        damage, upright = Damage(), None
        for frame, shown_until, pixel_aspect in self._decode(damage, waiting if seeking else None):
            upright = upright or Upright(self.path, frame, pixel_aspect, self._warn)
            due = []
            while waiting and waiting[0] + TIME_SLACK < shown_until:
                due.append(waiting.popleft())
            for is_spoilt, group in groupby(due, key=lambda time: damage.spoils(time + TIME_SLACK)):
                served = list(group)
                when = self.start + served[0]
                reason = f"it is damaged at {when:.1f} s, where it is sampled. Copy it again."
                yield VideoError(self.path, reason) if is_spoilt else upright(frame), served
            if not waiting and not damage.lost_times:  # a damaged file is read on, to count what is lost
                return

    def info(self) -> VideoInfo:
        """Counts and sizes as decoded, since headers can be wrong or empty."""
        first, _ = next(self.frames_at([0.0]))
        return VideoInfo(sum(1 for _ in self._decode(Damage())), self.duration, first.width, first.height)

    def _warn(self, fault: str) -> None:
        if (message := f"{self.path}: {fault}") not in self.warnings:
            self.warnings += (message,)
            log.warning("%s", message)

    def _decode(
        self, damage: Damage, only_for: deque[float] | None = None
    ) -> Iterator[tuple[av.VideoFrame, float, float]]:
        """Yield each frame, the time at which the next replaces it, and its pixels' width over height."""
        with open_track(self.path, self._content) as (container, track):
            pixel_aspect, usual_length = float(track.sample_aspect_ratio or 1), timeline.frame_length(track)
            shown, zero, time = None, None, -usual_length
            if only_for is None:
                frames = self._decodable_frames(container, track, damage)
            else:
                frames = needed_frames(container, track, self._timeline, only_for)
            for frame in frames:
                ticks = timeline.frame_ticks(container, frame)
                if ticks is None or track.time_base is None:
                    time += usual_length
                else:
                    if zero is None:  # the first frame's time, even if that frame was lost
                        zero = round(self._timeline.first / track.time_base) if damage.lost_times else ticks
                    time = float((ticks - zero) * track.time_base)
                if track.codec_context.name == "vp8":  # it has no other matrix, but libvpx leaves it untagged
                    frame.colorspace = BT601
                if shown is not None:
                    yield shown, time, pixel_aspect
                shown = frame
            if shown is None:
                raise VideoError(self.path, "none of its frames can be decoded.")
            if lost := damage.lost_times:
                self._warn(
                    f"{len(lost)} of its frames cannot be decoded, the first at "
                    f"{self.start + min(lost):.1f} s. The picture may be smeared after them."
                )
            yield shown, math.inf, pixel_aspect

    def _decodable_frames(
        self, container: InputContainer, track: VideoStream, damage: Damage
    ) -> Iterator[av.VideoFrame]:
        """Packets that fail are noted in `damage`."""
        usual_length, first = timeline.frame_length(track), self._timeline.first
        time, decoder = -usual_length, decoder_of(track)
        for packet in islice(timeline.track_packets(container, track), self._timeline.unusable_packets, None):
            stamped = timeline.seconds(packet)
            time = time + usual_length if stamped is None else stamped - first
            try:
                frames = decoder.decode(packet)
            except av.FFmpegError:
                # A track that was cut from a stream may open with packets that never could be decoded.
                if time > -TIME_SLACK or packet.is_discard:
                    damage.lose(max(time, 0.0), usual_length, packet.is_keyframe)
                continue
            damage.decoded(time, gave_frame=bool(frames))
            if packet.is_keyframe:
                damage.recover(time)
            yield from frames
