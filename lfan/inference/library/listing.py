"""A JSON Lines file with a row for each video. Several commands may add to it at once.

Each change opens the file anew under a lock, so that one command can replace it while others append.
"""

import codecs
import glob
import json
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from lfan.io.files import atomic_path
from lfan.runtime.errors import LfanError

Row = dict[str, Any]

ROW_START = b'{"video_id": '
KEYS = ("video_id", "path", "stamp", "settings")


class Listing:
    """`settings` identifies the model and options. A row's `stamp` is its file's size and time."""

    def __init__(self, path: Path, settings: str) -> None:
        if path.exists() and not path.is_file():
            raise LfanError(f"With --format jsonl, --out names a file, and {path} is not one.")
        self.path, self.settings = path.resolve(), settings  # a link's target is replaced, not the link
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))

    def resume(self, videos: Mapping[str, Path], stamps: Mapping[str, str]) -> dict[str, Path]:
        """Those of `videos` that are new or changed, or that failed. Their old rows are removed."""
        by_path = {absolute(path): video_id for video_id, path in videos.items()}
        done = set()

        def renewed(row: Row) -> Row | None:
            video_id = by_path.get(row["path"])
            has_moved = stamps.get(row["video_id"]) == row["stamp"] and not os.path.lexists(row["path"])
            if video_id is None and has_moved:
                video_id = row["video_id"]
            if video_id is None:
                return row  # another command's
            if row.get("caption") is None or row["stamp"] != stamps[video_id]:
                return None
            done.add(video_id)
            return row | {"video_id": video_id, "path": absolute(videos[video_id])}

        self.rewrite(renewed)
        return {video_id: path for video_id, path in videos.items() if video_id not in done}

    def add(self, video_id: str, path: Path, stamp: str, result: Row) -> None:
        row = {"video_id": video_id, "path": absolute(path), **result, "stamp": stamp}
        with self._lock:
            if not self._ends_a_line():  # another command was killed as it wrote
                self.rewrite()
            try:
                with self.path.open("ab") as file:
                    file.write(_line(row | {"settings": self.settings}))
            except OSError as error:
                raise LfanError(
                    f"Cannot write {self.path}: {error.strerror}. Check the free space, then run the same "
                    "command again. Finished work is kept."
                ) from error

    def rewrite(self, change: Callable[[Row], Row | None] = lambda row: row) -> None:
        """Keep what `change` returns of each row, and only the first row of each path."""
        listed = set()
        with self._lock:
            for leftover in self.path.parent.glob(f".{glob.escape(self.path.name)}.????????.partial"):
                leftover.unlink()
            with atomic_path(self.path) as temporary, temporary.open("wb") as file:
                if self.path.exists():
                    shutil.copymode(self.path, temporary)
                for row in filter(None, map(change, self._rows())):
                    if row["path"] not in listed:
                        listed.add(row["path"])
                        file.write(_line(row))

    def _ends_a_line(self) -> bool:
        if not self.path.exists() or not (size := self.path.stat().st_size):
            return True
        with self.path.open("rb") as file:
            file.seek(size - 1)
            return file.read(1) == b"\n"

    def _rows(self) -> Iterator[Row]:
        if not self.path.exists():
            return
        with self.path.open("rb") as file:
            for number, raw in enumerate(file, start=1):
                if not (line := raw.removeprefix(codecs.BOM_UTF8)).strip():
                    continue
                try:
                    row = json.loads(line.decode())
                except (ValueError, RecursionError):
                    if _is_torn(line):
                        return
                    row = None
                yield self._checked(row, number)

    def _checked(self, row: Any, number: int) -> Row:
        if not (isinstance(row, dict) and all(isinstance(row.get(key), str) for key in KEYS)):
            raise LfanError(
                f"Line {number} of {self.path} is not a row of `lfan caption`: UTF-8 JSON with "
                f"{', '.join(KEYS)}. Correct or delete the line, or choose another --out."
            )
        if row["settings"] != self.settings:
            raise LfanError(
                f"{self.path} holds captions from another model or other options. Use those again, choose "
                "another --out, or delete the file."
            )
        return row


def absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - a link is listed under its own name


def _is_torn(line: bytes) -> bool:
    """Whether this is the beginning of one row, as a kill or a full disk leaves it."""
    is_one_row = ROW_START.startswith(line[: len(ROW_START)]) and b"\r" not in line
    return is_one_row and not line.endswith(b"\n")


def _line(row: Row) -> bytes:
    # A name that isn't UTF-8 holds lone surrogates. Their escapes are JSON's too.
    return (json.dumps(row, ensure_ascii=False) + "\n").encode(errors="backslashreplace")
