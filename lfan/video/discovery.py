"""From files and folders to videos by id."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from lfan.runtime.errors import LfanError
from lfan.video.frame_folder import numbered_pictures

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts"}
    | {".ogv", ".ts", ".webm", ".wmv"}
)

Paths = str | Path | Iterable[str | Path]


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def normal_id(video_id: str) -> str:
    """Unicode NFC. macOS spells `é` in a file name as two code points, and a keyboard types one."""
    return unicodedata.normalize("NFC", video_id)


def find_videos(paths: Paths) -> dict[str, Path]:
    """The named files and the videos below the named folders, by id. An id is a file's stem."""
    videos: dict[str, Path] = {}
    for path in as_paths(paths):
        for file in _videos_below(path) if path.is_dir() else [path]:
            video_id = file.resolve().name if file.is_dir() else file.stem
            first = videos.setdefault(video_id, file)
            if first != file and os.path.realpath(first) != os.path.realpath(file):
                raise LfanError(f"{first} and {file} have the same id, {video_id!r}. Rename one.")
    return videos


def _videos_below(folder: Path) -> list[Path]:
    below = sorted(_walk(folder))
    files = [
        file
        for file in below
        # macOS leaves a `._clip.mp4` of metadata beside each file that it copies.
        if file.suffix.lower() in VIDEO_SUFFIXES and not file.name.startswith("._") and not file.is_dir()
    ]
    files += _frame_folders([folder, *filter(Path.is_dir, below)], files)
    if not files:
        raise LfanError(f"{folder} holds no video. Known endings: {' '.join(sorted(VIDEO_SUFFIXES))}.")
    return files


def _frame_folders(folders: Iterable[Path], videos: Sequence[Path]) -> list[Path]:
    """Folders of numbered pictures, but for those that look like the videos' own frames or thumbnails."""
    ids, with_videos = {video.stem for video in videos}, {top for video in videos for top in video.parents}

    def stands_alone(folder: Path) -> bool:
        if not videos:
            return bool(numbered_pictures(folder))
        if folder in with_videos or folder.name in ids or folder.name.startswith("."):
            return False
        pictures = numbered_pictures(folder)
        return len(pictures) > 1 and not all(picture.stem in ids for picture in pictures)

    return [folder for folder in folders if stands_alone(folder)]


def _walk(folder: Path) -> Iterator[Path]:
    """Links to folders are followed, but each folder is entered once, since links may form a loop."""
    entered = set()
    for top, folders, files in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(top)) in entered:
            folders.clear()
            continue
        entered.add(real)
        folders.sort()
        yield from (Path(top, name) for name in folders + files)
