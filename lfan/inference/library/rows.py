"""The rows of a listing: a place, a result that the user may correct, and a record of how that was made."""

import hashlib
import json
import re
from contextlib import suppress
from typing import Any

from lfan.runtime.errors import LfanError

Row = dict[str, Any]

FORMAT_VERSION = 2
ROW_START = b'{"video_id": '
KEYS = ("video_id", "path", "stamp", "settings")
# Version 1 had no number, and knew none of these.
UNKNOWN = {"model_caption": None, "checksum": None, "fingerprint": None}
RECORD = ("format_version", *UNKNOWN, "stamp", "settings")


def new_row(place: Row, result: Row, settings: str) -> Row:
    made = {"model_caption": result.get("caption"), "checksum": checksum(result), "settings": settings}
    return place | result | made | {"format_version": FORMAT_VERSION}


def checksum(row: Row) -> str:
    """Of all that a user may change or add."""
    result = {key: value for key, value in row.items() if key not in (*KEYS, *RECORD)}
    return hashlib.sha256(json.dumps(result, sort_keys=True).encode()).hexdigest()[:12]


def substance(row: Row) -> tuple[str, str]:
    """Equal for rows that say the same of the same video."""
    return row["fingerprint"] or row["path"], checksum(row)


def worth(row: Row) -> int:
    """3 for a corrected row, 2 for one that can't tell, 1 for the model's caption, and 0 for a failure."""
    if row["checksum"] is None:
        return 2 if row.get("caption") is not None else 0
    return 3 if row["checksum"] != checksum(row) else int("caption" in row)


def line_of(row: Row) -> str:
    """`settings` comes last, so a line that has it was written whole."""
    ordered = {key: row[key] for key in ("video_id", "path", *row) if key not in RECORD}
    return json.dumps(ordered | {key: row[key] for key in RECORD}, ensure_ascii=False) + "\n"


def parse_row(line: bytes) -> Row | None:
    """In today's format, or None if it is no row. One that lacks only its closing marks is whole."""
    try:
        row = json.loads(re.sub(rb'("settings": "\w{12})"?\Z', rb'\1"}', line).decode("utf-8-sig"))
    except (ValueError, RecursionError):
        return None
    if not (isinstance(row, dict) and all(isinstance(row.get(key), str) for key in KEYS)):
        return None
    if row.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise LfanError(f"The row of {row['path']} has format {row['format_version']!r}. Upgrade lfan.")
    return UNKNOWN | row | {"format_version": FORMAT_VERSION}


def is_torn(line: bytes, settings: str) -> bool:
    """Whether this is only the beginning of a row, as a crash leaves it, and not a row with a typo."""
    with suppress(ValueError, RecursionError):
        json.loads(line)
        return False
    is_one_row = ROW_START.startswith(line[: len(ROW_START)]) and b"\r" not in line
    return is_one_row and not line.endswith(b"\n") and settings.encode() not in line
