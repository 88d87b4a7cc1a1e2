"""Captions in delimited tables, and in lines of an id and a caption."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path

from lfan.data.formats.columns import CaptionField, Columns
from lfan.data.formats.rows import Rows
from lfan.data.formats.sign_language import CSL_DAILY_COLUMNS, csl_daily_row
from lfan.data.formats.tables import read_table
from lfan.io.files import numbered_lines
from lfan.runtime.errors import LfanError

# MSVD's AllVideoDescriptions.txt begins with such lines. An id such as #12 is not a comment.
_COMMENT = re.compile("#+( |$)")
# An id, two times and a caption. Charades-STA puts `##` before the caption.
_TIMED_LINE = re.compile(
    r"\s*+(\S++)\s++([0-9][0-9.,:]*+)\s++([0-9][0-9.,:]*+)(?:\s*+##|\s++(?=[^0-9]))(.*)", re.DOTALL
)
_UNI_SIGN = re.compile(r"sample: (.*?), (?:prediction|ground-truth):(.*)", re.DOTALL)
# `sample: 12`, or a first word that holds a digit or is followed by a tab
_LABEL = re.compile(r"\s*+(?:(?P<name>[^\s:=]++[:=]) ?\S+|[^\s0-9]*+[0-9]\S*+(?=\s+\S)|\S++(?=\t\S))")


def text_rows(text: str, path: Path, caption_field: CaptionField) -> Rows:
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
    if all(_TIMED_LINE.fullmatch(line) for _, line in lines) or any(
        "##" in line and _TIMED_LINE.fullmatch(line) for _, line in lines
    ):
        return _matching_lines(lines, path, _TIMED_LINE, ("id", "start", "end", "caption"))
    if _UNI_SIGN.fullmatch(lines[0][1]):
        return _matching_lines(lines, path, _UNI_SIGN, ("id", "caption"))
    return _id_caption_lines(lines, path, tabs="\t" in text)


def no_header(path: Path, caption_field: CaptionField, more: str = "") -> LfanError:
    column = caption_field if isinstance(caption_field, str) else "caption"
    return LfanError(
        f"{path} has no header that names a video column (video_id or path) and a caption column "
        f"({column}). Add one, or name the caption's column with --caption-field or "
        f"data.caption_field.{more}"
    )


def shared_label(lines: Sequence[str]) -> str | None:
    """If lines that should be bare captions all begin with one label, or with ids: the first line's."""
    labels = [_LABEL.match(line) for line in lines if line.strip()]
    if len(labels) < 2 or len(found := [label for label in labels if label]) < len(labels):
        return None
    return found[0][0].strip() if len({label["name"] for label in found}) == 1 else None


def _matching_lines(
    lines: list[tuple[int, str]], path: Path, layout: re.Pattern[str], names: Sequence[str]
) -> Rows:
    for number, line in lines:
        if not (match := layout.fullmatch(line)):
            raise LfanError(f"{path}, line {number}: expected {', '.join(names)}, written as on other lines.")
        yield f"line {number}", dict(zip(names, match.groups(), strict=True))


def _id_caption_lines(lines: list[tuple[int, str]], path: Path, tabs: bool) -> Rows:
    """With no header to go by, a line that could be read in another way is refused."""
    for number, line in lines:
        video_id, *rest = line.rstrip().split("\t") if tabs else line.split(maxsplit=1)
        has_no_tab = tabs and not rest and " " in video_id.strip()
        if has_no_tab or len(rest) > 1 or any(mark in video_id for mark in ',;"') or video_id.count("|") > 1:
            raise LfanError(
                f"{path}, line {number}: expected an id, {'one tab' if tabs else 'a space'} and a caption. "
                "A table needs a header row, such as video_id,caption."
            )
        yield f"line {number}", {"id": video_id, "caption": "".join(rest)}
