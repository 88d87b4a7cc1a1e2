"""A listing as typed rows, for the tools that work on a library."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from pydantic import FiniteFloat, TypeAdapter, ValidationError

from lfan.features.store.source import Fingerprinter
from lfan.inference.library.listing import stamp_of
from lfan.inference.library.rows import JsonLines, is_corrected, is_edited
from lfan.inference.library.spreadsheet import Spreadsheet
from lfan.io.files import reading
from lfan.runtime.errors import LfanError
from lfan.video.reader import VideoError

HEAD_BYTES = 2**16


@dataclass(frozen=True, slots=True)
class LibraryRow:
    """A shot, or without `start` and `end` a whole video. Times are in seconds on the player's clock."""

    video_id: str
    path: Path
    fingerprint: str | None  # SHA-256 of the file that was captioned; the first format had none
    stamp: str  # that file's size and time
    caption: str
    corrected: bool  # the caption is no longer the one that the model wrote
    start: FiniteFloat | None = None
    end: FiniteFloat | None = None
    confidence: FiniteFloat | None = None
    keywords: tuple[str, ...] = ()
    blank: bool = False
    still: bool = False
    edited: bool = False  # anything in the row was changed or added


def is_library(file: str | Path) -> bool:
    """Whether it begins as `lfan caption --out FILE` writes, and not as other captions or a video do."""
    if not os.path.isfile(file):  # noqa: PTH113 - Path's would raise where it may not look
        return False
    with suppress(OSError), Path(file).open("rb") as content:
        return bool(re.search(rb'"settings": ?"\w{12}"|:\d+"+, "+\w{12}"+\]', content.read(HEAD_BYTES)))
    return False


def read_library(file: str | Path) -> list[LibraryRow]:
    """The captioned rows of a JSON Lines or CSV file that `lfan caption --out` wrote, in the file's order."""
    with reading(path := Path(file)):
        content = path.read_bytes()
    form = JsonLines() if re.match(rb"(\xef\xbb\xbf)?\s*\{", content) else Spreadsheet()
    rows, typed = [], TypeAdapter(LibraryRow)
    shared = cache(lambda value: value)  # one copy of what rows repeat, since a library may have 100,000
    for row in filter(lambda row: row.get("caption") is not None, form.parse(content, path)[0]):
        try:
            it = typed.validate_python(row | {"corrected": is_corrected(row), "edited": is_edited(row)})
        except ValidationError as error:
            fault = error.errors()[0]
            raise LfanError(
                f"{path}: correct the {fault['loc'][0]} of {row['path']}. {fault['msg']}."
            ) from None
        if (it.start, it.end) != (None, None) and (it.start is None or not 0 <= it.start < (it.end or 0)):
            raise LfanError(
                f"{path}: a shot of {it.path} runs from {it.start} to {it.end} s. Correct its times."
            )
        video = {name: shared(getattr(it, name)) for name in ("video_id", "path", "fingerprint", "stamp")}
        keywords = tuple(map(shared, it.keywords))
        rows.append(replace(it, **video, caption=" ".join(it.caption.split()), keywords=keywords))
    return rows


def unchanged_videos(rows: Iterable[LibraryRow]) -> set[Path]:
    """The rows' files that are still there, with the content that was captioned."""
    unchanged, hashes = set(), Fingerprinter()
    for row in {row.path: row for row in rows}.values():
        with suppress(VideoError):
            is_untouched = row.stamp and stamp_of(row.path) == row.stamp
            if is_untouched or hashes.describe(row.path).fingerprint == row.fingerprint:
                unchanged.add(row.path)
    return unchanged
