"""Video ids, and the ways in which two files can spell the same one."""

import posixpath
import re
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from lfan.io.files import read_text
from lfan.io.pickles import PICKLE_SUFFIXES, read_plain_pickle
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import VIDEO_SUFFIXES
from lfan.video.picture_files import ANIMATION_SUFFIXES

MAX_IDS_IN_RANGE = 1_000_000
_ENDINGS = VIDEO_SUFFIXES | ANIMATION_SUFFIXES
_RANGE = re.compile(r"(.*?)([0-9]{1,18})\.\.\1([0-9]{1,18})")
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]+)?)-([0-9]{1,9}(?:\.[0-9]+)?)")

Interval = tuple[float, float]  # a start and an end, in seconds


def without_ending(video_id: str) -> str:
    """`clip.mp4` and `clip` are one id; `take.2` keeps its dot."""
    stem, dot, ending = video_id.rpartition(".")
    return stem if stem and dot + ending.lower() in _ENDINGS else video_id


def nfc(name: str) -> str:
    """The form in which ids and captions are compared. macOS may spell `é` as `e` and a combining accent."""
    return unicodedata.normalize("NFC", name)


def file_path(path: str) -> str:
    """A path from any system, with forward slashes and without a video's ending."""
    return path and without_ending(posixpath.normpath(path.replace("\\", "/")))


def timed_id(name: str, interval: Interval | None) -> str:
    """`talk@1.5-4` for that span of `talk`, in seconds, to the millisecond."""
    if interval is None:
        return name
    start, end = (f"{seconds:.3f}".rstrip("0").rstrip(".") for seconds in interval)
    return f"{name}@{start}-{end}"


def split_timed_id(video_id: str) -> tuple[str, Interval | None]:
    """The inverse of `timed_id`."""
    name, _, span = video_id.rpartition("@")
    if name and (times := _SPAN.fullmatch(span)):
        return name, (float(times[1]), float(times[2]))
    return video_id, None


def read_id_map(path: Path, encoding: str = "utf-8") -> dict[str, str]:
    """Lines of two ids for one video, as in MSVD's youtube_mapping.txt. Each maps to the other."""
    other_name: dict[str, str] = {}
    for number, line in enumerate(read_text(path, encoding).splitlines(), start=1):
        if not (cells := line.strip().split("\t" if "\t" in line.strip() else None)):
            continue
        if len(cells) != 2:
            raise LfanError(f"{path}, line {number}: expected two ids, with a space or a tab between them.")
        first, second = (without_ending(cell.strip()) for cell in cells)
        for name, other in ((first, second), (second, first)):
            if (earlier := other_name.setdefault(name, other)) != other:
                raise LfanError(f"{path}, line {number}: {name!r} is already paired with {earlier!r}.")
    return other_name


def id_range(text: str) -> list[str] | None:
    """The ids that `vid1..vid1200` stands for, both ends included; None if the text is no range."""
    if not (match := _RANGE.fullmatch(text.strip())):
        return None
    prefix, first, last = match.groups()
    if not 0 <= int(last) - int(first) < MAX_IDS_IN_RANGE:
        raise LfanError(f"The range {text} must count upwards, through at most {MAX_IDS_IN_RANGE:,} ids.")
    return [f"{prefix}{number:0{len(first)}d}" for number in range(int(first), int(last) + 1)]


def read_id_list(path: Path, encoding: str = "utf-8") -> list[str]:
    """One id a line, or a pickled list such as HMN's splits."""
    if path.suffix.lower() in PICKLE_SUFFIXES:
        return as_id_list(read_plain_pickle(path), path)
    return as_id_list([line for line in read_text(path, encoding).splitlines() if line.strip()], path)


def as_id_list(content: Any, path: Path) -> list[str]:
    names = content.tolist() if isinstance(content, np.ndarray) else content
    if not isinstance(names, list | tuple) or not all(isinstance(name, str | int) for name in names):
        raise LfanError(f"{path} must hold a list of ids.")
    ids = [without_ending(str(name).strip()) for name in names]
    if repeated := [video_id for video_id, count in Counter(ids).items() if count > 1]:
        raise LfanError(f"{path} lists {some_of(repeated)} more than once. Keep one of each.")
    return ids
