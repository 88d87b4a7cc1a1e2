"""From files and folders to videos by id."""

import logging
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from lfan.runtime.errors import LfanError, some_of
from lfan.video.frame_folder import at_the_ends, name_pattern, numbered_pictures, why_not_frames
from lfan.video.picture_files import ANIMATION_SUFFIXES, MJPEG_SUFFIXES, is_animation
from lfan.video.pictures import FPS

VIDEO_SUFFIXES = frozenset(
    {".3g2", ".3gp", ".asf", ".avi", ".divx", ".dv", ".f4v", ".flv", ".gif", ".ivf", ".m2t", ".m2ts", ".m4v"}
    | {".mkv", ".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".nut", ".ogm", ".ogv", ".qt", ".rm", ".rmvb"}
    | {".ts", ".vob", ".webm", ".wmv", ".y4m", ".apng", *MJPEG_SUFFIXES}
)
# Trash, snapshots and previews, of Synology, QNAP, Windows, macOS and Sony's cameras. Most other systems
# keep theirs in hidden folders.
SYSTEM_FOLDERS = frozenset(
    {"@eadir", "#recycle", "#snapshot", "@recycle", "@recently-snapshot", "@__thumb", "@transcode"}
    | {"$recycle.bin", "recycler", "system volume information", "__macosx", "network trash folder", "thmbnl"}
)
# macOS leaves a `._clip.mp4` of metadata beside each file that it copies. Android renames what is deleted.
SYSTEM_PREFIXES = ("._", ".trashed-")

Paths = str | Path | Iterable[str | Path]

log = logging.getLogger(__name__)


class _Found(NamedTuple):
    path: Path
    root: Path  # the folder that was searched, or the one that holds a video named by itself
    stem: str


def as_paths(paths: Paths) -> list[Path]:
    return [Path(path) for path in ([paths] if isinstance(paths, str | Path) else paths)]


def normal_id(video_id: str) -> str:
    """Unicode NFC. macOS spells `é` in a file name as two code points, and a keyboard types one."""
    return unicodedata.normalize("NFC", video_id)


def find_videos(paths: Paths) -> dict[str, Path]:
    """The named files and the videos below the named folders, by id.

    An id is a file's stem. Files that share a stem get their relative paths instead, as in `cats/1`, and
    keep their endings if nothing else tells them apart.
    """
    found: dict[tuple[str, str], _Found] = {}
    for named in as_paths(paths):
        root = Path(os.path.abspath(named))  # noqa: PTH100 - ids follow the names of links, not their targets
        for path in _videos_below(named) if named.is_dir() else [named]:
            # Path.is_dir would raise for a file whose folder can be listed but not entered.
            stem = normal_id(path.resolve().name if os.path.isdir(path) else path.stem)  # noqa: PTH112
            each = _Found(path, root.parent if path == named else root, stem)
            found.setdefault((stem, os.path.realpath(path)), each)  # a file may be reached twice
    by_stem = defaultdict(list)
    for each in found.values():
        by_stem[each.stem].append(each)
    ids = {each: each.stem for each in found.values()}
    ids.update(pair for group in by_stem.values() if len(group) > 1 for pair in _told_apart(group))
    videos: dict[str, Path] = {}
    for each, video_id in ids.items():
        if (first := videos.setdefault(video_id, each.path)) != each.path:
            raise LfanError(f"{first} and {each.path} have the same id, {video_id!r}. Rename one.")
    return videos


def _told_apart(group: Sequence[_Found]) -> Iterator[tuple[_Found, str]]:
    root = os.path.commonpath([each.root for each in group])
    relative = [Path(os.path.relpath(each.path, root)) for each in group]
    in_folder = Counter(path.parent for path in relative)
    for each, path in zip(group, relative, strict=True):
        yield each, normal_id((path if in_folder[path.parent] > 1 else path.parent / each.stem).as_posix())


def _videos_below(folder: Path) -> list[Path]:
    names, system, unreadable = _walk(folder)
    files = sorted(file for below in names for file in _video_files(below, names[below]))
    frames, not_frames = _frame_folders(sorted(names), files, unreadable)
    if not files and not frames:
        if folder in unreadable:
            raise LfanError(f"You may not read {folder}. Ask its owner for access.")
        reasons = [f"The pictures in {path} are not frames: {why}." for path, why in not_frames.items()]
        hint = reasons[0] if reasons else f"Known endings: {' '.join(sorted(VIDEO_SUFFIXES))}."
        _report_passed_over(folder, Counter(), {}, system, unreadable)
        raise LfanError(f"{folder} holds no video. {hint}")
    if frames:
        message = "Each of these folders of numbered pictures is one video at %d frames a second: %s."
        log.info(message, FPS, _some(frames))
    endings = Counter(Path(name).suffix.lower() for of_folder in names.values() for name in of_folder)
    used = Counter(file.suffix.lower() for file in files) + sum(frames.values(), Counter())
    _report_passed_over(folder, endings - used, not_frames, system, unreadable)
    return [*files, *frames]


def _video_files(folder: Path, names: Iterable[str]) -> list[Path]:
    """Only its content tells an animation. Of a numbered series the ends are tried, since frames are many."""
    videos, series = [], defaultdict(list)
    for file in (folder / name for name in sorted(names) if not name.startswith(SYSTEM_PREFIXES)):
        if file.suffix.lower() in VIDEO_SUFFIXES:
            videos.append(file)
        elif file.suffix.lower() in ANIMATION_SUFFIXES:
            series[name_pattern(file.name)].append(file)
    # `clip.webp` beside `clip.mp4` is its preview, and must not take its id away.
    previewed = {video.stem for video in videos if video.suffix.lower() != ".gif"}
    for pictures in series.values():
        if any(map(is_animation, at_the_ends(pictures))):
            videos += [file for file in pictures if file.stem not in previewed and is_animation(file)]
    return videos


def _frame_folders(
    folders: Iterable[Path], videos: Sequence[Path], unreadable: list[Path]
) -> tuple[dict[Path, Counter[str]], dict[Path, str]]:
    """Folders of frames, with their pictures' endings counted, and folders of other pictures, with a reason.

    Pictures that look like the frames or thumbnails of `videos` are in neither.
    """
    stems, with_videos = {video.stem for video in videos}, {top for video in videos for top in video.parents}
    frames, not_frames = {}, {}
    for folder in folders:
        if videos and (folder in with_videos or folder.name in stems):
            continue
        try:
            pictures = numbered_pictures(folder)
        except OSError:
            unreadable.append(folder)
            continue
        if not pictures or (videos and (len(pictures) == 1 or all(each.stem in stems for each in pictures))):
            continue
        if reason := why_not_frames(pictures):
            not_frames[folder] = reason
        else:
            frames[folder] = Counter(picture.suffix.lower() for picture in pictures)
    return frames, not_frames


def _report_passed_over(
    folder: Path,
    endings: Counter[str],
    not_frames: Mapping[Path, str],
    system: Sequence[Path],
    unreadable: Sequence[Path],
) -> None:
    counts = [f"{count} {ending or 'without an ending'}" for ending, count in endings.most_common(8)]
    parts = {
        f"files that are not videos: {endings.total()} ({', '.join(counts)})": endings,
        f"folders of photos rather than frames: {len(not_frames)} ({_some(not_frames)})": not_frames,
        f"hidden, trash and preview folders, read only if named: {len(system)} ({_some(system)})": system,
        f"folders that cannot be read: {len(unreadable)} ({_some(unreadable)})": unreadable,
    }
    if passed_over := [text for text, items in parts.items() if items]:
        level = logging.WARNING if unreadable or not_frames else logging.INFO
        log.log(level, "Passed over in %s: %s.", folder, "; ".join(passed_over))


def _some(paths: Iterable[Path]) -> str:
    return some_of(list(map(str, paths)), 3)


def _walk(folder: Path) -> tuple[dict[Path, list[str]], list[Path], list[Path]]:
    """The file names in each folder, the systems' own folders, and those that cannot be listed.

    Links to folders are followed, but each folder is entered once, since links may form a loop.
    """
    names, entered, system = {}, set(), []
    errors: list[OSError] = []
    for top, folders, files in os.walk(folder, onerror=errors.append, followlinks=True):
        if (real := os.path.realpath(top)) in entered:
            folders.clear()
            continue
        entered.add(real)
        not_users = {name for name in folders if name.startswith(".") or name.lower() in SYSTEM_FOLDERS}
        system += [Path(top, name) for name in sorted(not_users)]
        folders[:] = sorted({*folders} - not_users)
        names[Path(top)] = files
    return names, system, [Path(error.filename) for error in errors]
