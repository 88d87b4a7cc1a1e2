"""Opening a video file within limits, and choosing its picture track."""

import errno
import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, cast

import av
from av.container import InputContainer
from av.video.codeccontext import VideoCodecContext
from av.video.stream import VideoStream

from lfan.runtime.errors import LfanError

MAX_FRAME_PIXELS = 8192 * 8192
MAX_ASPECT = 32  # extractors scale the short side up, which would make a very thin frame enormous
# FFmpeg picks a demuxer by content, and some (playlists, concat lists, picture patterns) open whatever
# files and URLs the content names. These read one file only.
CONTAINERS = (
    "asf,avi,dv,flv,gif,ivf,jpeg_pipe,matroska,mjpeg,mov,mpeg,mpegts,mpjpeg,mxf,nut,ogg,rm,yuv4mpegpipe"
)
# Decoders count their padding too, so this lies a little above the limit that messages name.
_DECODER_LIMITS = {"max_pixels": str(MAX_FRAME_PIXELS * 9 // 8)}
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}

_PYAV = int(av.__version__.split(".")[0])
_OPENING: dict[str, Any] = {"container_options": {"format_whitelist": CONTAINERS}}
if _PYAV < 19:  # before 19, which removed this option, a title that isn't UTF-8 made a file fail to open
    _OPENING["metadata_errors"] = "ignore"
if _PYAV >= 18:  # opening decodes a few frames; older releases can crash on FLV when given options for that
    _OPENING["options"] = _DECODER_LIMITS


class VideoError(LfanError):
    """One file cannot be used. Work on other files can go on."""

    def __init__(self, path: Path, reason: str) -> None:
        super().__init__(f"{path}: {reason}")
        self.path, self.reason = path, reason

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.path, self.reason)


def check_frame_size(path: Path, width: int, height: int) -> None:
    if width * height > MAX_FRAME_PIXELS or max(width, height) > MAX_ASPECT * min(width, height):
        raise VideoError(
            path,
            f"its frames are {width} × {height}, and the limits are {MAX_FRAME_PIXELS:,} pixels and sides of "
            f"{MAX_ASPECT} to 1. Scale or crop it.",
        )


@contextmanager
def open_track(path: Path, content: IO[bytes] | None = None) -> Iterator[tuple[InputContainer, VideoStream]]:
    """FFmpeg's errors inside the block become VideoErrors. With `content`, `path` only names it."""
    if content is not None:
        content.seek(0)
    elif not path.is_file():  # FFmpeg would wait for ever on a pipe
        raise VideoError(path, "there is no such file. Check the path.")
    try:
        # An absolute path keeps FFmpeg from reading a name such as `http:x.mp4` as a protocol.
        with av.open(str(path.absolute()) if content is None else content, "r", **_OPENING) as container:
            yield container, _main_track(path, container)
    except av.FFmpegError as error:
        raise VideoError(path, _reason(path, error)) from error


def decoder_of(track: VideoStream) -> VideoCodecContext:
    """WebM keeps transparency beside the picture, where FFmpeg's own decoders don't look."""
    usual = track.codec_context
    has_alpha = any(key.lower() == "alpha_mode" and value == "1" for key, value in track.metadata.items())
    if not has_alpha or _ALPHA_DECODERS.get(usual.name) not in av.codecs_available:
        return usual
    decoder = cast(VideoCodecContext, av.CodecContext.create(_ALPHA_DECODERS[usual.name], "r"))
    decoder.options = dict(_DECODER_LIMITS)
    decoder.color_primaries, decoder.color_trc = usual.color_primaries, usual.color_trc
    return decoder


def media_type(path: Path) -> str:
    """By its ending, as in `image/png`, or empty."""
    return mimetypes.guess_type(f"file{path.suffix}", strict=False)[0] or ""


def _reason(path: Path, error: av.FFmpegError) -> str:
    cause, kind = error.strerror, media_type(path)
    if kind.startswith("image/") and kind != "image/gif":
        return "it is a picture that is damaged or of an unsupported format. Save it as JPEG or PNG."
    if error.errno == errno.EINVAL:  # all that FFmpeg says when CONTAINERS or a limit stops it
        if "mpegurl" in kind.lower():
            return "it is a playlist, not a video. Name the files that it lists."
        if kind.startswith("audio/"):
            return "it is a sound file, and has no picture to describe. Name a video file."
        cause = f"its format is unsupported, or it has over {MAX_FRAME_PIXELS:,} pixels a frame"
    return f"it cannot be read as a video ({cause}). Copy it again, or convert it to MP4."


def _main_track(path: Path, container: InputContainer) -> VideoStream:
    """The track that a player shows: not a still preview, then the default one, then the largest."""

    def preference(stream: VideoStream) -> tuple[bool, bool, int]:
        decoder = stream.codec_context
        is_default = bool(stream.disposition & av.stream.Disposition.default)
        return stream.frames != 1, is_default, decoder.width * decoder.height if decoder else 0

    cover_art = av.stream.Disposition.attached_pic
    streams = [stream for stream in container.streams.video if not stream.disposition & cover_art]
    if not streams:
        raise VideoError(path, "it has no video track.")
    track = max(streams, key=preference)
    if (decoder := track.codec_context) is None:
        raise VideoError(path, "FFmpeg has no decoder for it. Convert it to H.264.")
    check_frame_size(path, decoder.width, decoder.height)
    decoder.options = dict(_DECODER_LIMITS)  # the size may change midway
    return track
