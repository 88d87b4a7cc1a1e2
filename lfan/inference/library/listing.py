"""A file with a row for each video or shot. It knows the videos by content.

Each change opens the file anew under a lock, so that one command can replace it while others append.
"""

import glob
import logging
import os
import shutil
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from lfan.features.store.source import Fingerprinter, Source, size_and_time
from lfan.inference.library.rows import (
    JsonLines,
    Row,
    by_shot,
    by_video,
    line_of,
    new_row,
    parse_row,
    substance,
    worth,
)
from lfan.inference.library.spreadsheet import Spreadsheet
from lfan.io.appending import append_text
from lfan.io.files import atomic_path
from lfan.runtime.errors import LfanError, some_of
from lfan.video.reader import VideoError

log = logging.getLogger(__name__)


class Listing:
    """`settings` identifies the model and options. Corrections that lose their video go to `aside`."""

    def __init__(self, path: Path, settings: str, form: JsonLines | Spreadsheet | None = None) -> None:
        if path.exists() and not path.is_file():
            raise LfanError(f"With --format jsonl or csv, --out names a file, and {path} is not one.")
        self.path, self.settings = path.resolve(), settings  # a link's target is replaced, not the link
        self.aside = self.path.with_name(f"{self.path.name}.corrections")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._lock = FileLock(self.path.with_name(f".{self.path.name}.lock"))
        self._hashes, self._form, self._head = Fingerprinter(), form or JsonLines(), b""

    def place(self, video_id: str, path: Path) -> Row:
        """What a row says of its video. One that can't be reached has no fingerprint."""
        place = {"video_id": video_id, "path": absolute(path), "stamp": stamp_of(path)}
        with suppress(VideoError):  # captioning it says why
            return place | {"fingerprint": self._hashes.describe(path).fingerprint}
        return place | {"fingerprint": None}

    def add(self, place: Row, *results: Row) -> None:
        """One result for the video, or one for each of its shots."""
        with self._lock:
            with self.path.open("rb") as file:
                has_head = file.read(len(self._head)) == self._head
                file.seek(max(self.path.stat().st_size - 1, 0))
                is_ended = file.read() in (b"", b"\n")
            if not (has_head and is_ended):  # another command crashed as it wrote, or an editor saved it so
                self.resume({})
            rows = [new_row(place, result, self.settings) for result in results]
            append_text(self.path, "".join(map(self._form.line, rows)))

    def resume(self, videos: Mapping[str, Path]) -> dict[str, Path]:
        """Give each of `videos` the row of its content, if there is one, and return the others."""
        with self._lock:
            rows = [*self._read()[0], *self._set_aside()]
        for row in filter(lambda row: row["fingerprint"], rows):
            with suppress(ValueError):  # without a stamp, the file is hashed again
                size, time = map(int, row["stamp"].split(":"))
                self._hashes.remember([Source(os.path.realpath(row["path"]), row["fingerprint"], size, time)])
        # Hashing is done outside the lock, and only for files that may have a row.
        known = {it for row in rows for it in (row["video_id"], row["path"], row["stamp"].partition(":")[0])}
        places = {
            absolute(path): self.place(video_id, path)
            for video_id, path in videos.items()
            if known & {video_id, absolute(path), stamp_of(path).partition(":")[0]}
        }
        with self._lock:
            rows, torn = self._read()
            self._upgrade(rows, places)
            # The line that broke off may be one of the last video's shots, which are then all made again.
            whole = rows[:-1] if torn and rows and "start" in rows[-1] and worth(rows[-1]) == 1 else rows
            listed = _matched(whole, places, self._set_aside())
            self._write(listed, rows, torn)
        done = {path for path in listed.keys() & places.keys() if places[path]["fingerprint"]}
        return {video_id: path for video_id, path in videos.items() if absolute(path) not in done}

    def _upgrade(self, rows: list[Row], places: Mapping[str, Row]) -> None:
        """A row of version 1 is known by its stamp: where it was made, or else where its file has moved."""
        ids, stamped = {place["video_id"] for place in places.values()}, _grouped(places, "stamp")
        for row in filter(lambda row: not row["fingerprint"], rows):
            path, alike = Path(row["path"]), stamped[row["stamp"]]
            if (row["path"] in places or row["video_id"] in ids) and stamp_of(path) == row["stamp"]:
                row["fingerprint"] = self.place(row["video_id"], path)["fingerprint"]
            elif not os.path.lexists(path) and (row["video_id"] in alike or len(alike) == 1):
                row["fingerprint"] = alike.get(row["video_id"], next(iter(alike.values())))["fingerprint"]

    def _read(self) -> tuple[list[Row], bytes]:
        """A row for each video, and the beginning of one that a crash may have left."""
        parsed, torn = self._form.parse(_content(self.path), self.path)
        rows = list(parsed)
        if any(row["settings"] != self.settings for row in rows):
            raise LfanError(
                f"{self.path} holds captions from another model or other options. Use those again (the "
                "default model was once starter-2), choose another --out, or delete the file."
            )
        return by_video(rows), torn

    def _set_aside(self) -> list[Row]:
        rows = map(parse_row, _content(self.aside).splitlines())
        return [row for row in rows if row and row["settings"] == self.settings]

    def _write(self, listed: Mapping[str, Row], before: list[Row], torn: bytes) -> None:
        """Whatever may be the user's work, and is no longer listed, is first set aside."""
        kept = set(map(substance, listed.values()))
        if lost := [row for row in before if worth(row) > 1 and substance(row) not in kept]:
            append_text(self.aside, "".join(map(line_of, lost)))
            log.warning(
                "These videos have changed or have another row: %s. Any corrections of them are now in %s.",
                some_of([row["video_id"] for row in lost]),
                self.aside,
            )
        if b'"caption"' in torn or torn.startswith(b'"'):
            append_text(self.aside, torn.decode(errors="replace") + "\n")
            log.warning("The last line of %s broke off, and is now in %s.", self.path, self.aside)
        for leftover in self.path.parent.glob(f".{glob.escape(self.path.name[:50])}.????????.partial"):
            leftover.unlink()
        rows = [row for video in listed.values() for row in by_shot(video)]
        self._head = self._form.head(rows).encode()
        with atomic_path(self.path) as temporary:
            lines = "".join(map(self._form.line, rows))
            temporary.write_bytes(self._head + lines.encode(errors="backslashreplace"))
            if self.path.exists():
                shutil.copymode(self.path, temporary)


def _matched(rows: list[Row], places: Mapping[str, Row], aside: list[Row]) -> dict[str, Row]:
    """By path, the rows to keep. Those of videos that aren't among `places`, or can't be reached, stay."""
    captioned = [row for row in rows if row.get("caption") is not None]
    copies, vacant = _grouped(places, "fingerprint"), _grouped(places, "fingerprint")
    for row in captioned:
        if place := places.get(row["path"]):
            vacant[row["fingerprint"]].pop(place["video_id"], None)

    def home_of(row: Row) -> Row | None:
        here, content = places.get(row["path"]), row["fingerprint"]
        if row.get("caption") is None:  # a failure is tried again, and forgotten once its file changes
            return row if not here and row["stamp"] == stamp_of(Path(row["path"])) else None
        if here and here["fingerprint"] in (content, None):
            return here if here["fingerprint"] else row
        if row["video_id"] in copies[content]:  # the library was moved or copied
            return copies[content][row["video_id"]]
        if vacant[content] and (here or not os.path.lexists(row["path"])):  # the video was renamed
            return vacant[content].popitem()[1]
        return None if here else row

    homes = [(row, home) for row in rows if (home := home_of(row))]
    has_moved, ids = any(home["path"] != row["path"] for row, home in homes), _grouped(places, "video_id")
    listed: dict[str, Row] = {}
    for row, home in homes:
        # A video that moved and changed is known only by its id. But another drive may have the same ids,
        # so the row stays if its whole folder is away and no other video has moved.
        is_gone = home["video_id"] in ids and not os.path.lexists(home["path"])
        if not (is_gone and (has_moved or Path(home["path"]).parent.exists())):
            listed[home["path"]] = max(listed.get(home["path"], row | home), row | home, key=worth)
    # A new copy takes its original's row. A video that has changed back also gets its correction back.
    originals, earlier = (
        {it["fingerprint"]: it for it in sorted(of, key=worth)} for of in (captioned, aside)
    )
    had_row = {row["path"] for row in rows}
    for path, place in places.items():
        content = place["fingerprint"]
        original = originals.get(content) or (earlier.get(content) if path in had_row else None)
        if content and path not in listed and original and original.get("caption") is not None:
            listed[path] = original | place
    return listed


def _grouped(places: Mapping[str, Row], key: str) -> dict[str, dict[str, Row]]:
    """The places that can be reached, by `key` and then by id."""
    groups: dict[str, dict[str, Row]] = defaultdict(dict)
    for place in filter(lambda place: place["fingerprint"], places.values()):
        groups[place[key]][place["video_id"]] = place
    return groups


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def absolute(path: Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 - a link is listed under its own name


def stamp_of(path: Path) -> str:
    """Size and time as text, since tools that read JSON numbers as doubles would round nanoseconds."""
    try:
        return "{}:{}".format(*size_and_time(path))
    except OSError:  # reading the video says why
        return ""
