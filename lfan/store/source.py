"""Which file, or part of a file, a store entry was made from."""

import hashlib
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
    """Hashes a file only if it has not seen that path with that size and modification time."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int, int], str] = {}

    def remember(self, sources: Iterable[Source]) -> None:
        self._known |= {(each.path, each.size, each.modified_ns): each.file_fingerprint for each in sources}

    def describe(self, clip: ClipSource) -> Source:
        try:
            path, digest, size, modified = self._describe_file(file_of(clip))
        except OSError as error:
            raise VideoError(file_of(clip), f"{error.strerror}.") from error
        span = f"@{float(clip.start)}-{float(clip.end)}" if isinstance(clip, VideoPart) else ""
        return Source(path, digest + span, size, modified)

    def _describe_file(self, path: Path) -> tuple[str, str, int, int]:
        files = sorted(numbered_pictures(path)) if path.is_dir() else [path]
        if not files or not files[0].is_file():  # a pipe or a device may never end
            raise VideoError(path, "there is no such file. Check the path.")
        statuses = [file.stat() for file in files]
        location = str(path.resolve())
        size = sum(each.st_size for each in statuses)
        # A folder's own time changes when pictures are renamed.
        modified = max(each.st_mtime_ns for each in [*statuses, path.stat()])
        if (location, size, modified) not in self._known:
            digest = hashlib.sha256()
            for file in files:
                with file.open("rb") as content:
                    hashlib.file_digest(content, lambda: digest)
            self._known[location, size, modified] = digest.hexdigest()
        return location, self._known[location, size, modified], size, modified
