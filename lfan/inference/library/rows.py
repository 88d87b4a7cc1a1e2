"""The rows of a listing: a place, a result that the user may correct, and a record of how that was made."""

import codecs
import hashlib
import io
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lfan.runtime.errors import LfanError

Row = dict[str, Any]

FORMAT_VERSION = 2
ROW_START = b'{"video_id": '
KEYS = ("video_id", "path", "stamp", "settings")
# Version 1 had no number, and knew none of these.
UNKNOWN = {"model_caption": None, "caption_checksum": None, "checksum": None, "fingerprint": None}
RECORD = ("format_version", *UNKNOWN, "stamp", "settings")
SHOTS = "shot_rows"


class JsonLines:
    """A listing with a JSON object on each line."""

    def parse(self, content: bytes, path: Path) -> tuple[Iterator[Row], bytes]:
        """The rows, read as they are asked for, and the beginning of one that a crash may have left."""
        last = content[content.rfind(b"\n") + 1 :]
        torn = last if _is_torn(last) and not parse_row(last) else b""
        return self._rows(content.removesuffix(torn), path), torn

    def _rows(self, content: bytes, path: Path) -> Iterator[Row]:
        for number, line in enumerate(io.BytesIO(content), start=1):
            if row := parse_row(line):
                yield row
            elif line.removeprefix(codecs.BOM_UTF8).strip():
                raise LfanError(
                    f"Line {number} of {path} is not a row of `lfan caption --out FILE`: UTF-8 JSON with "
                    f"{', '.join(KEYS)}. Correct or delete the line, or name another file."
                )

    def head(self, rows: Iterable[Row]) -> str:
        return ""

    def line(self, row: Row) -> str:
        return line_of(row)


def new_row(place: Row, result: Row, settings: str) -> Row:
    caption = result.get("caption")
    made = {"model_caption": caption, "caption_checksum": _of_caption(caption), "checksum": checksum(result)}
    return place | result | made | {"settings": settings, "format_version": FORMAT_VERSION}


def is_corrected(row: Row) -> bool:
    """By a checksum where there is one, since an editor's "replace all" changes `model_caption` too."""
    made = row["caption_checksum"] or _of_caption(row["model_caption"])
    return row["checksum"] is not None and _of_caption(row.get("caption")) != made


def is_edited(row: Row) -> bool:
    return row["checksum"] not in (None, checksum(row))


def _of_caption(caption: object) -> str:
    return checksum({"caption": str(caption).split()})


def by_video(rows: Iterable[Row]) -> list[Row]:
    """One row for each video. That of a video in shots is its first shot's, and holds them all."""
    videos: dict[object, list[Row]] = {}
    for number, row in enumerate(rows):
        videos.setdefault((row["path"], str(row["fingerprint"])) if "start" in row else number, []).append(
            row
        )
    return [
        # Two commands may have done the same video.
        first | {SHOTS: list({checksum(it): it for it in [first, *others]}.values())} if others else first
        for first, *others in videos.values()
    ]


def by_shot(video: Row) -> list[Row]:
    """The reverse of `by_video`. The shots follow their video to where it is now."""
    place = {key: video[key] for key in ("video_id", "path", "stamp", "fingerprint")}
    return [row | place for row in video.get(SHOTS, [video])]


def checksum(row: Row) -> str:
    """Of all that a user may change or add."""
    result = {key: value for key, value in row.items() if key not in (*KEYS, *RECORD)}
    return hashlib.sha256(json.dumps(result, sort_keys=True).encode()).hexdigest()[:12]


def substance(row: Row) -> tuple[str, str]:
    """Equal for rows that say the same of the same video."""
    return row["fingerprint"] or row["path"], " ".join(map(checksum, by_shot(row)))


def worth(row: Row) -> int:
    """3 for a corrected row, 2 for one that can't tell, 1 for the model's caption, and 0 for a failure."""
    if SHOTS in row:
        return max(map(worth, row[SHOTS]))
    if row["checksum"] is None:
        return 2 if row.get("caption") is not None else 0
    return 3 if is_edited(row) else int("caption" in row)


def line_of(row: Row) -> str:
    """`settings` comes last, so a line that has it was written whole."""
    ordered = {key: row[key] for key in ("video_id", "path", *row) if key not in RECORD}
    return json.dumps(ordered | {key: row[key] for key in RECORD}, ensure_ascii=False) + "\n"


def parse_row(line: bytes) -> Row | None:
    """In today's format, or None if it is no row. One that lacks only its closing marks is whole."""
    try:
        return checked(json.loads(re.sub(rb'("settings": "\w{12})"?\Z', rb'\1"}', line).decode("utf-8-sig")))
    except (ValueError, RecursionError):
        return None


def checked(row: object) -> Row | None:
    if not isinstance(row, dict):
        return None
    if "path" in row and row.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise LfanError(f"The row of {row['path']} has format {row['format_version']!r}. Upgrade lfan.")
    if not all(isinstance(row.get(key), str) for key in KEYS):
        return None
    return UNKNOWN | row | {"format_version": FORMAT_VERSION}


def _is_torn(line: bytes) -> bool:
    """Whether a last line is only the beginning of a row, as a crash leaves it, and not a row with a typo."""
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    is_one_row = ROW_START.startswith(line[: len(ROW_START)]) and b"\r" not in line
    return is_one_row and not re.search(rb'"settings": "\w{12}', line)
