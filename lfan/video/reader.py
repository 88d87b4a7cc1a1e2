"""The one video reader: upright frames at chosen times, from a single decoding pass."""

import errno
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import VideoReformatter
from av.video.stream import VideoStream
from PIL import Image

from lfan.runtime.errors import LfanError

MAX_FRAME_PIXELS = 8192 * 8192
MAX_ASPECT = 32  # extractors scale the short side up, which would make a sliver enormous
# FFmpeg picks a reader by content, and some (playlists, concat lists, picture patterns) open whatever
# files and URLs the content names. These read one file only.
CONTAINERS = "asf,avi,dv,flv,gif,ivf,matroska,mov,mpeg,mpegts,mxf,nut,ogg,rm,yuv4mpegpipe"
# WebM rounds times to a millisecond. This slack makes it give the frames that MP4 gives.
TIME_SLACK = 0.002
# Decoders count their padding too, so this lies a little above the limit that messages name.
_DECODER_LIMITS = {"max_pixels": str(MAX_FRAME_PIXELS * 9 // 8)}

_PYAV = int(av.__version__.split(".")[0])
_OPENING: dict[str, Any] = {"container_options": {"format_whitelist": CONTAINERS}}
if _PYAV < 19:  # a title that isn't UTF-8 made a file fail to open, until that release removed the option
    _OPENING["metadata_errors"] = "ignore"
if _PYAV >= 18:  # opening decodes a few frames; given options for them, PyAV 15 crashes on FLV
    _OPENING["options"] = _DECODER_LIMITS


class VideoError(LfanError):
    """One file cannot be used. Work on other files can go on."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")


@dataclass(frozen=True)
class VideoInfo:
    frames: int
    duration: float
    width: int
    height: int


def check_frame_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS or max(width, height) > MAX_ASPECT * min(width, height):
        raise VideoError(
            path,
            f"its frames are {width} × {height}, and the limits are {MAX_FRAME_PIXELS:,} pixels and sides of "
            f"{MAX_ASPECT} to 1. Scale or crop it.",
        )


class Video:
    """A video file. Times are in seconds from its first frame."""

    start = 0.0  # when a player shows the first frame, which is later if the sound begins before it

    def __init__(self, path: Path) -> None:
        self.path = path
        self.start, self.duration = self._scan_times()

    def instants(self, count: int) -> np.ndarray:
        """The middles of `count` equal segments: [count]."""
        return (np.arange(count) + 0.5) * self.duration / count

    def frames_at(self, times: Iterable[float]) -> Iterator[tuple[Image.Image, list[float]]]:
        """Yield each frame that is on screen at any of `times`, with those times.

        Times before the start get the first frame, and times past the end the last.
        """
        waiting = deque(sorted(set(times)))
        upright = None
        for frame, shown_until, pixel_aspect in self._decode():
            upright = upright or _Upright(self.path, frame, pixel_aspect)
            served = []
            while waiting and waiting[0] + TIME_SLACK < shown_until:
                served.append(waiting.popleft())
            if served:
                yield upright(frame), served

    def info(self) -> VideoInfo:
        """Counts and sizes as decoded, since headers can be wrong or empty."""
        first, _ = next(self.frames_at([0.0]))
        return VideoInfo(sum(1 for _ in self._decode()), self.duration, first.width, first.height)

    def _scan_times(self) -> tuple[float, float]:
        """Packet times need no decoding, and are there when the header is empty."""
        start, end, file_start, file_end = math.inf, -math.inf, math.inf, 0.0
        with self._open() as (container, stream):
            usual_length = 1 / float(stream.guessed_rate or 25)
            for packet in _packets(container):
                if packet.pts is None or not packet.time_base or packet.is_discard:
                    continue
                time = float(packet.pts * packet.time_base)
                until = time + (float((packet.duration or 0) * packet.time_base) or usual_length)
                file_start, file_end = min(file_start, time), max(file_end, until)
                if packet.stream.index == stream.index:
                    start, end = min(start, time), max(end, until)
            promised = (container.duration or 0) / av.time_base
            if container.format.name == "avi":  # FFmpeg scales its duration down to what the file has left
                promised = float(stream.frames * (stream.time_base or 0))
        if start > end:
            raise VideoError(self.path, "it has no timed frames. Convert it to MP4.")
        if file_end < 0.9 * promised - 0.5:
            raise VideoError(self.path, f"it is cut short, at {file_end:.1f} of {promised:.1f} seconds.")
        return max(0.0, start - max(0.0, file_start)), end - start

    def _decode(self) -> Iterator[tuple[av.VideoFrame, float, float]]:
        """Yield each frame, the time at which the next replaces it, and its pixels' width over height."""
        with self._open() as (container, stream):
            pixel_aspect = float(stream.sample_aspect_ratio or 1)
            usual_length = 1 / float(stream.guessed_rate or 25)
            shown, start, time = None, None, -usual_length
            for frame in (frame for packet in _packets(container, stream) for frame in packet.decode()):
                # AVI stores no presentation times, and FFmpeg's guesses are out of order for B-frames.
                ticks = frame.dts if container.format.name == "avi" else frame.pts
                if ticks is None or stream.time_base is None:
                    time += usual_length
                else:
                    start = ticks if start is None else start
                    time = float((ticks - start) * stream.time_base)
                if shown is not None:
                    yield shown, time, pixel_aspect
                shown = frame
            if shown is None:
                raise VideoError(self.path, "none of its frames can be decoded.")
            yield shown, math.inf, pixel_aspect

    @contextmanager
    def _open(self) -> Iterator[tuple[InputContainer, VideoStream]]:
        if not self.path.is_file():  # FFmpeg would wait for ever on a pipe
            raise VideoError(self.path, "there is no such file. Check the path.")
        try:
            # An absolute path keeps FFmpeg from reading a name such as `http:x.mp4` as a protocol.
            with av.open(str(self.path.absolute()), **_OPENING) as container:
                yield container, self._video_track(container)
        except av.FFmpegError as error:
            cause = error.strerror
            if error.errno == errno.EINVAL:  # all that FFmpeg says when one of the limits stops it
                cause = f"it may be a playlist, or over the limit of {MAX_FRAME_PIXELS:,} pixels a frame"
            raise VideoError(
                self.path, f"it cannot be read as a video ({cause}). Copy it again, or convert it to MP4."
            ) from error

    def _video_track(self, container: InputContainer) -> VideoStream:
        cover_art = av.stream.Disposition.attached_pic
        streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
        if not streams:
            raise VideoError(self.path, "it has no video track.")
        if (decoder := streams[0].codec_context) is None:
            raise VideoError(self.path, "FFmpeg has no decoder for it. Convert it to H.264.")
        check_frame_size(self.path, decoder.width, decoder.height)
        decoder.options = dict(_DECODER_LIMITS)  # the size may change midway
        return streams[0]


def _packets(container: InputContainer, *streams: VideoStream) -> Iterator[av.Packet]:
    # When a track appears midway, PyAV ends by looking it up among those that it saw at the start.
    with suppress(IndexError):
        yield from container.demux(*streams)


class _Upright:
    """Shows every frame as a player shows the first: at its size, in square pixels, turned and mirrored."""

    def __init__(self, path: Path, first: av.VideoFrame, pixel_aspect: float) -> None:
        self.path = path
        self.width, self.height = round(first.width * pixel_aspect), first.height
        check_frame_size(path, self.width, self.height)
        # PyAV's `rotation` takes a mirror for a half turn, so the matrix is read: x' = ax + cy, y' = bx + dy.
        # In PyAV 15, `first.side_data` ties the frame into a reference cycle that outlives the video.
        matrix = SideDataContainer(first).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        a, b, _, c, d = memoryview(matrix).cast("i")[:5] if matrix else (1, 0, 0, 0, 1)
        sideways = abs(b) > abs(a)
        steps = {
            Image.Transpose.TRANSPOSE: sideways,
            Image.Transpose.FLIP_LEFT_RIGHT: (c if sideways else a) < 0,
            Image.Transpose.FLIP_TOP_BOTTOM: (b if sideways else d) < 0,
        }
        self.steps = [step for step, needed in steps.items() if needed]
        # PyAV 18 would lend one that keeps threads for ever, and a forked process would wait on those.
        self.converter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Image.Image:
        try:
            rgb = self.converter.reformat(frame, self.width, self.height, "rgb24")
        except av.FFmpegError as error:
            raise VideoError(
                self.path, "FFmpeg cannot turn its colours into RGB. Convert it to BT.709."
            ) from error
        image = Image.fromarray(rgb.to_ndarray())
        for step in self.steps:
            image = image.transpose(step)
        return image
