"""A still picture, or frames that a program holds, read like a video."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps

from lfan.runtime.errors import LfanError
from lfan.runtime.extras import require_extra
from lfan.video.colours import opaque
from lfan.video.container import VideoError, check_frame_size
from lfan.video.reader import TIME_SLACK, Served, Video, VideoInfo

FPS = 25  # pictures carry no times
# Pillow picks a decoder by content. Unrestricted, it would run Ghostscript on a PostScript file.
PICTURE_FORMATS = ("BMP", "JPEG", "PNG", "WEBP", "AVIF")
HEIC_START = re.compile(rb"....ftyp(hei[cmsx]|mif1)", re.DOTALL)  # FFmpeg would take one tile for the picture


class Pictures(Video):
    """Each frame is a PIL picture or an array. All are shown at the size of the first."""

    def __init__(self, path: Path, pictures: Sequence[Any] | np.ndarray) -> None:
        self.path, self.pictures, self.duration = path, pictures, len(pictures) / FPS

    @property
    def is_still(self) -> bool:
        return len(self.pictures) == 1

    def frames_or_errors_at(self, times: Iterable[float]) -> Served:
        first = self._read(0)
        for index, served in groupby(sorted(set(times)), key=self._shown_at):
            frame: Image.Image | VideoError
            try:
                frame = self._read(index).resize(first.size) if index else first
            except VideoError as error:
                frame = error
            yield frame, list(served)

    def info(self) -> VideoInfo:
        return VideoInfo(len(self.pictures), self.duration, *self._read(0).size)

    def _shown_at(self, time: float) -> int:
        return min(max(math.floor((time + TIME_SLACK) * FPS), 0), len(self.pictures) - 1)

    def _read(self, index: int) -> Image.Image:
        try:
            return upright_rgb(self.path, _as_picture(self.pictures[index]))
        except (OSError, TypeError, ValueError) as error:
            raise VideoError(self.path, f"frame {index} cannot be read: {error}.") from error


@contextmanager
def open_picture(
    path: Path, file: Path | IO[bytes], name: str = "the picture", is_heic: bool = False
) -> Iterator[Image.Image]:
    """Errors inside the block become VideoErrors. `path` is the video that they name."""
    try:
        with _open_heic(file) if is_heic else Image.open(file, formats=PICTURE_FORMATS) as picture:
            yield picture
    except VideoError:
        raise
    except LfanError as error:
        raise VideoError(path, str(error)) from error
    except Exception as error:  # each of Pillow's readers fails in its own way
        raise VideoError(
            path, f"{name} cannot be read ({error}). Replace it with a JPEG, PNG, WebP or BMP file."
        ) from error


def _open_heic(file: Path | IO[bytes]) -> Image.Image:
    require_extra("heic", "A HEIC picture", "pillow_heif")
    from pillow_heif import HeifImageFile  # registering it would change Pillow for the whole program

    if not isinstance(file, Path):
        file.seek(0)
    return HeifImageFile(file)


def _as_picture(frame: Any) -> Image.Image:
    if isinstance(frame, Image.Image):
        return frame
    pixels = np.asarray(frame)
    if pixels.dtype != np.uint8 or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise ValueError(
            f"it is {pixels.dtype} of shape {list(pixels.shape)}. Give a PIL picture, or RGB as uint8 of "
            "shape [height, width, 3]"
        )
    return Image.fromarray(pixels)


def upright_rgb(path: Path, picture: Image.Image) -> Image.Image:
    if not min(picture.size):
        raise ValueError("it has no pixels")
    check_frame_size(path, *picture.size)
    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        upright = upright.point(lambda value: value / 257)
    return opaque(upright)
