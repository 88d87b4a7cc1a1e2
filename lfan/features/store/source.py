"""Which file, or part of a file, a store entry was made from."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from lfan.video.excerpts import ClipSource, VideoPart, file_of
from lfan.video.frame_folder import numbered_pictures
from lfan.video.reader import VideoError


@dataclass(frozen=True)
class Source:
    """`fingerprint` is the file's SHA-256. For a part of the file, `@START-END` follows it."""

    path: str
    fingerprint: str
    size: int
    modified_ns: int

    @property
    def file_fingerprint(self) -> str:
        return self.fingerprint.partition("@")[0]


class Fingerprinter:
    """Hashes a file unless it has seen it, here or before a move, with that size and modification time."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int, int], dict[str, str]] = defaultdict(dict)  # by name, then by path

    def remember(self, sources: Iterable[Source]) -> None:
        for each in sources:
            self._known[Path(each.path).name, each.size, each.modified_ns][each.path] = each.file_fingerprint

    def describe(self, clip: ClipSource) -> Source:
        try:
            path, digest, size, modified = self._describe_file(file_of(clip))
        except OSError as error:
            raise VideoError(file_of(clip), f"{error.strerror}.") from error
        span = f"@{float(clip.start)}-{float(clip.end)}" if isinstance(clip, VideoPart) else ""
        return Source(path, digest + span, size, modified)

    def _describe_file(self, path: Path) -> tuple[str, str, int, int]:
        files = _files_of(path)
        if not files or not files[0].is_file():  # a pipe or a device may never end
            raise VideoError(path, "there is no such file. Check the path.")
        location, (size, modified) = path.resolve(), size_and_time(path)
        namesakes = self._known[location.name, size, modified]
        if str(location) not in namesakes:
            # While the other file is still there, this may be a different one from the same archive.
            has_moved = len(set(namesakes.values())) == 1 and not any(map(os.path.lexists, namesakes))
            namesakes[str(location)] = next(iter(namesakes.values())) if has_moved else _hash(files)
        return str(location), namesakes[str(location)], size, modified


def size_and_time(video: Path) -> tuple[int, int]:
    """In bytes and nanoseconds, of a file or a folder of frames."""
    statuses = [file.stat() for file in _files_of(video)]
    # A folder's own time changes when pictures are renamed.
    return sum(each.st_size for each in statuses), max(each.st_mtime_ns for each in [*statuses, video.stat()])


def _files_of(video: Path) -> list[Path]:
    return sorted(numbered_pictures(video)) if video.is_dir() else [video]


def _hash(files: Iterable[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as content:
            hashlib.file_digest(content, lambda: digest)
    return digest.hexdigest()
