"""A video that is a folder of numbered pictures, as PHOENIX-2014T and CSL-Daily are distributed."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from PIL import ExifTags, Image

from lfan.video.container import VideoError
from lfan.video.picture_files import open_file
from lfan.video.pictures import PICTURE_FORMATS, Pictures, open_picture, upright_rgb
from lfan.video.reader import Video

PICTURE_SUFFIXES = frozenset({".bmp", ".jpeg", ".jpg", ".png", ".webp"})
PICTURES_CHECKED = 4  # at each end of a folder, to tell frames from photos


def numbered_pictures(folder: Path) -> list[Path]:
    """In order of the numbers in their names, so that 10.png follows 9.png."""
    numbered = [
        ([int(number) for number in numbers], file)
        for file in folder.iterdir()
        if file.suffix.lower() in PICTURE_SUFFIXES
        and not file.name.startswith(".")
        and (numbers := re.findall(r"\d+", file.stem))
        and file.is_file()
    ]
    return [file for _, file in sorted(numbered)]


def name_pattern(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def at_the_ends(pictures: Sequence[Path]) -> list[Path]:
    return [*dict.fromkeys([*pictures[:PICTURES_CHECKED], *pictures[-PICTURES_CHECKED:]])]


def why_not_frames(pictures: Sequence[Path]) -> str | None:
    """What shows that these are plainly not one video's frames, judged by names and a few headers."""
    patterns = Counter(name_pattern(picture.stem) for picture in pictures)
    if max(patterns.values()) <= len(pictures) / 2:
        return "their names follow no one pattern"
    sizes, taken = [], []
    for file in at_the_ends(pictures):
        # A damaged picture is reported when the video is read.
        with suppress(Exception), Image.open(file, formats=PICTURE_FORMATS) as picture:
            sizes.append(picture.size)
            if "exif" in picture.info:  # asking a PNG that has none would decode it
                stamp = picture.getexif().get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal]
                taken.append(datetime.strptime(stamp, "%Y:%m:%d %H:%M:%S"))
    # A video may change its size once, and frames that are cropped to a person vary a little.
    changes = sum(not math.isclose(math.prod(a), math.prod(b), rel_tol=0.2) for a, b in pairwise(sizes))
    shapes = [width / height for width, height in sizes]
    if changes > 1 or (shapes and max(shapes) > 1.5 * min(shapes)):
        return "they differ in size"
    if taken and (max(taken) - min(taken)).total_seconds() > len(pictures):
        return "a camera took them more than a second apart"
    return None


class FrameFolder(Pictures):
    def __init__(self, path: Path) -> None:
        super().__init__(path, files := numbered_pictures(path))
        if not files:
            raise VideoError(path, "it is a folder without numbered pictures. Name a video file.")
        if reason := why_not_frames(files):
            self._warn(f"its pictures are read as one video's frames, although {reason}.")

    def _read(self, index: int) -> Image.Image:
        with open_picture(self.path, self.pictures[index], self.pictures[index].name) as picture:
            return upright_rgb(self.path, picture)


def open_video(path: Path, *, or_still: bool = False) -> Video:
    try:
        if path.is_dir():
            return FrameFolder(path)
        video = open_file(path)
    except OSError as error:
        raise VideoError(path, f"{error.strerror}.") from error
    if video.is_still and not or_still:
        raise VideoError(
            path, "it is a picture, not a video. Name a video file, or a folder of numbered frames."
        )
    return video
