"""Files that begin like a picture: stills, animated WebP, PNG and AVIF, and streams of JPEGs."""

import re
from bisect import bisect
from collections.abc import Iterable
from contextlib import nullcontext, suppress
from io import BytesIO
from itertools import accumulate, groupby, islice
from pathlib import Path
from typing import IO

from PIL import Image

from lfan.video.container import check_frame_size, open_track
from lfan.video.pictures import HEIC_START, Pictures, open_picture, upright_rgb
from lfan.video.reader import TIME_SLACK, Served, Video, VideoInfo

ANIMATION_SUFFIXES = frozenset({".avif", ".png", ".webp"})  # which stills have too
MJPEG_SUFFIXES = frozenset({".mjpeg", ".mjpg"})
NO_DELAY, USUAL_DELAY = 10, 100  # milliseconds: browsers take the first, or less, to mean the second
_PICTURE_START = re.compile(rb"\xff\xd8\xff|\x89PNG|BM|RIFF....WEBP|....ftypavi[fs]", re.DOTALL)


class Animation(Video):
    """It plays once. Pillow reads these, since FFmpeg cannot decode an animated WebP."""

    def __init__(self, path: Path, file: Path | IO[bytes]) -> None:
        self.path, self._file, delays = path, file, []
        with open_picture(path, file) as picture:
            check_frame_size(path, *picture.size)
            # A PNG may open with a poster for programs that cannot play it.
            self._numbers = range(picture.info.get("default_image", 0), getattr(picture, "n_frames", 1))
            for number in self._numbers:
                picture.seek(number)
                picture.load()  # only this tells the delay
                delays.append(delay if (delay := picture.info["duration"]) > NO_DELAY else USUAL_DELAY)
        *self._changes, self.duration = (end / 1000 for end in accumulate(delays))

    def frames_or_errors_at(self, times: Iterable[float]) -> Served:
        with open_picture(self.path, self._file) as picture:
            for number, served in groupby(sorted(set(times)), key=self._shown_at):
                picture.seek(number)
                yield upright_rgb(self.path, picture), list(served)

    def info(self) -> VideoInfo:
        first, _ = next(self.frames_at([0.0]))
        return VideoInfo(len(self._numbers), self.duration, *first.size)

    def _shown_at(self, time: float) -> int:
        return self._numbers[bisect(self._changes, time + TIME_SLACK)]


def open_file(path: Path, content: IO[bytes] | None = None) -> Video:
    """Any video or picture, told by its content. With `content`, a seekable file, `path` only names it."""
    start = _first_bytes(path, content)
    if path.suffix.lower() in MJPEG_SUFFIXES or not (_PICTURE_START.match(start) or HEIC_START.match(start)):
        return Video(path, content)
    file = path if content is None else content
    with open_picture(path, file, is_heic=bool(HEIC_START.match(start))) as picture:
        if _moves(picture):
            return Animation(path, file)
        still = upright_rgb(path, picture)
        # A photo that carries further pictures, such as a gain map, announces them in one of these.
        may_go_on = picture.format == "JPEG" and not {"mp", "xmp"} & picture.info.keys()
    is_stream = may_go_on and _second_jpeg_size(path, content) == picture.size
    return Video(path, content) if is_stream else Pictures(path, [still])


def is_animation(file: Path) -> bool:
    with suppress(Exception):  # what cannot be opened is passed over, like any other picture
        if file.is_file():
            with open_picture(file, file) as picture:
                return _moves(picture)
    return False


def _moves(picture: Image.Image) -> bool:
    """The further frames of a JPEG or a HEIC are other views of one moment."""
    return picture.format in ("AVIF", "PNG", "WEBP") and getattr(picture, "is_animated", False)


def _first_bytes(path: Path, content: IO[bytes] | None) -> bytes:
    if content is None and not path.is_file():  # a pipe may never give any
        return b""
    with path.open("rb") if content is None else nullcontext(content) as file:
        file.seek(0)
        return file.read(12)


def _second_jpeg_size(path: Path, content: IO[bytes] | None) -> tuple[int, int] | None:
    with suppress(Exception), open_track(path, content) as (container, track):
        second = next(islice(container.demux(track), 1, None))
        return Image.open(BytesIO(bytes(second)), formats=["JPEG"]).size
    return None
