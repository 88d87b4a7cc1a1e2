"""A still picture, or frames that a program holds, read like a video."""

import math
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image, ImageOps

from lfan.video.container import VideoError, check_frame_size
from lfan.video.reader import TIME_SLACK, Served, Video, VideoInfo

FPS = 25  # pictures carry no times
# Pillow picks a decoder by content. Unrestricted, it would run Ghostscript on a PostScript file.
PICTURE_FORMATS = ("BMP", "JPEG", "PNG", "WEBP")


class Pictures(Video):
    """Each frame is a PIL picture or an array. All are shown at the size of the first."""

    def __init__(self, path: Path, pictures: Sequence[Any] | np.ndarray) -> None:
        self.path, self.pictures, self.duration = path, pictures, len(pictures) / FPS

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
            return _upright_rgb(self.path, _as_picture(self.pictures[index]))
        except (OSError, TypeError, ValueError) as error:
            raise VideoError(self.path, f"frame {index} cannot be read: {error}.") from error


def read_picture(path: Path, file: Path | IO[bytes], name: str = "the picture") -> Image.Image:
    """`path` is the video that errors name."""
    try:
        with Image.open(file, formats=PICTURE_FORMATS) as picture:
            return _upright_rgb(path, picture)
    except VideoError:
        raise
    except Exception as error:  # each of Pillow's readers fails in its own way
        raise VideoError(
            path, f"{name} cannot be read ({error}). Replace it with a JPEG, PNG, WebP or BMP file."
        ) from error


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


def _upright_rgb(path: Path, picture: Image.Image) -> Image.Image:
    if not min(picture.size):
        raise ValueError("it has no pixels")
    check_frame_size(path, *picture.size)
    upright = ImageOps.exif_transpose(picture)
    if upright.mode.startswith("I"):  # Pillow would clip 16-bit grey to white
        upright = upright.point(lambda value: value / 257)
    return upright.convert("RGB")
