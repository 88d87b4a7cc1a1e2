"""Captions in delimited tables, and in lines of an id and a caption."""

import re
from collections.abc import Collection
from pathlib import Path

from lfan.data.annotations.columns import Columns
from lfan.data.annotations.rows import Rows
from lfan.data.annotations.sign_language import CSL_DAILY_COLUMNS, csl_daily_row
from lfan.data.annotations.tables import read_table
from lfan.io.files import numbered_lines
from lfan.runtime.errors import LfanError

# MSVD's AllVideoDescriptions.txt begins with such lines. An id such as #12 is not a comment.
_COMMENT = re.compile("#+( |$)")
_CHARADES_STA = re.compile(r"\s*(\S+)\s+([0-9][0-9.,:]*)\s+([0-9][0-9.,:]*)\s*##(.*)", re.DOTALL)


def text_rows(text: str, path: Path, caption_field: str | None) -> Rows:
    def is_header(names: Collection[str]) -> bool:
        return Columns(names, caption_field).are_enough

    if (table := read_table(text, path, is_header)) is not None:
        return (
            (f"line {number}", csl_daily_row(row) if row.keys() >= CSL_DAILY_COLUMNS else row)
            for number, row in table
        )
    if path.suffix.lower() != ".txt":
        raise no_header(path, caption_field, " Files of `id caption` lines need none, and must end in .txt.")
    lines = [(number, line) for number, line in numbered_lines(text) if not _COMMENT.match(line.rstrip())]
    if any("##" in line and _CHARADES_STA.fullmatch(line) for _, line in lines):
        return _charades_sta(lines, path)
    return _id_caption_lines(lines, path, tabs="\t" in text)


def no_header(path: Path, caption_field: str | None, more: str = "") -> LfanError:
    return LfanError(
        f"{path} has no header that names a video column (video_id or path) and a caption column "
        f"({caption_field or 'caption'}). Add one, or name the caption's column with --caption-field or "
        f"data.caption_field.{more}"
    )


def _charades_sta(lines: list[tuple[int, str]], path: Path) -> Rows:
    for number, line in lines:
        if not (match := _CHARADES_STA.fullmatch(line)):
            raise LfanError(f"{path}, line {number}: expected `id start end##caption`, as on other lines.")
        yield f"line {number}", dict(zip(("id", "start", "end", "caption"), match.groups(), strict=True))


def _id_caption_lines(lines: list[tuple[int, str]], path: Path, tabs: bool) -> Rows:
    """With no header to go by, a line that could be read in another way is refused."""
    for number, line in lines:
        video_id, *rest = line.rstrip().split("\t") if tabs else line.split(maxsplit=1)
        has_no_tab = tabs and not rest and " " in video_id.strip()
        if has_no_tab or len(rest) > 1 or any(mark in video_id for mark in ',;"'):
            raise LfanError(
                f"{path}, line {number}: expected an id, {'one tab' if tabs else 'a space'} and a caption. "
                "A table needs a header row, such as video_id,caption."
            )
        yield f"line {number}", {"id": video_id, "caption": "".join(rest)}
