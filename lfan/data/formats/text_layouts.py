"""Captions in text files with no header."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from lfan.data.formats.base import CaptionFormat
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record, Row, Rows, check_length, faults_at
from lfan.data.ids import nfc, without_ending
from lfan.io.files import numbered_lines, read_text, split_lines
from lfan.runtime.errors import LfanError

# An id such as #12 is not a comment.
_COMMENT = re.compile(r"#+( |\s*$)")
_CELL_MARKS = re.compile(r'[,;"]|\|[^|]*+\|')
# `sample: 12`, or a first word that holds a digit or is followed by a tab
_LABEL = re.compile(r"\s*+(?:(?P<name>[^\s:=]++[:=]) ?\S+|[^\s0-9]*+[0-9]\S*+(?=\s+\S)|\S++(?=\t\S))")


class Sidecars(CaptionFormat):
    """`kettle.txt` is the one caption of `kettle.mp4`. A lone file needs this format to be named."""

    def owns(self, file: CaptionFile) -> bool:
        return False

    def find(self, below: Sequence[Path], is_named: bool) -> list[Path]:
        videos = {nfc(stem) for path in map(str, below) if (stem := without_ending(path)) != path}
        texts = (path for path in below if path.suffix.lower() == ".txt")
        return [
            path for path in texts if is_named or nfc(without_ending(str(path.with_suffix("")))) in videos
        ]

    def read(self, file: CaptionFile) -> Iterable[Record]:
        if file.suffix != ".txt":
            raise LfanError(f"{file.path} is no sidecar, since it does not end in .txt. Check `format`.")
        video = file.path.absolute().with_suffix("").as_posix()
        return file.records([("its text", {"path": video, "caption": file.text})])


class IdLines(CaptionFormat):
    """An id, a tab or a space, and a caption. A line that could be read in another way is refused."""

    def owns(self, file: CaptionFile) -> bool:
        return file.suffix == ".txt"

    def read(self, file: CaptionFile) -> Iterable[Record]:
        tabs = "\t" in file.text
        records = file.records(_lines(file), lambda line: [self._row(line, tabs)])
        if len(records) > 1 and all(record.video_id.endswith(":") for record in records):
            raise LfanError(f"its lines begin with labels such as {records[0].video_id!r}. Put ids there.")
        if 2 * sum(record.video_id.isalpha() for record in records) > len(records):
            file.doubts.append(
                f"The ids look like words. If these are {len(records)} bare captions, score with --lines. "
                "If the file is one video's caption, name the folder that holds both."
            )
        elif all(" " not in record.caption and record.caption[-1:].isdigit() for record in records):
            file.doubts.append("The captions look like ids. If so, use the file as an id map.")
        return records

    def _row(self, line: str, tabs: bool) -> Row:
        video_id, *rest = line.rstrip().split("\t") if tabs else line.split(maxsplit=1)
        has_no_tab = tabs and not rest and " " in video_id.strip()
        if has_no_tab or len(rest) > 1 or _CELL_MARKS.search(video_id):
            raise LfanError(
                f"expected an id, {'one tab' if tabs else 'a space'} and a caption. "
                "A table needs a header row, such as video_id,caption."
            )
        return {"id": video_id, "caption": "".join(rest)}


class _PatternLines(CaptionFormat):
    pattern: ClassVar[re.Pattern[str]]  # whose groups have the usual column names

    def read(self, file: CaptionFile) -> Iterable[Record]:
        return file.records(_lines(file), self._rows)

    def _rows(self, line: str) -> Iterable[Row]:
        if not (match := self.pattern.fullmatch(line)):
            raise LfanError(f"expected {', '.join(self.pattern.groupindex)}, written as on other lines.")
        yield match.groupdict()


class Charades(_PatternLines):
    """`id start end##caption`. If every line has times, a space may replace `##`."""

    pattern = re.compile(
        r"\s*+(?P<id>\S++)\s++(?P<start>[0-9][0-9.,:]*+)\s++(?P<end>[0-9][0-9.,:]*+)"
        r"(?:\s*+##|\s++(?=[^0-9]))(?P<caption>.*)",
        re.DOTALL,
    )

    def owns(self, file: CaptionFile) -> bool:
        marked = (line for _, line in _lines(file) if "##" in line) if "##" in file.text else ()
        fits = self.pattern.fullmatch
        return any(map(fits, marked)) or all(fits(line) for _, line in _lines(file))


class UniSign(_PatternLines):
    pattern = re.compile(r"sample: (?P<id>.*?), (?:prediction|ground-truth):(?P<caption>.*)", re.DOTALL)

    def owns(self, file: CaptionFile) -> bool:
        return bool(self.pattern.match(file.text.lstrip()))


def _lines(file: CaptionFile) -> Rows:
    return ((f"line {at}", line) for at, line in numbered_lines(file.text) if not _COMMENT.match(line))


def read_bare_lines(path: Path, encoding: str) -> list[str]:
    """Captions that have no ids, and are paired by their order. An empty line is an empty caption."""
    lines = split_lines(read_text(path, encoding))
    with faults_at(path, lambda: "as bare lines"):
        for number, line in enumerate(lines, start=1):
            check_length(line, f"line {number}")
    labels = [label for line in lines if (label := _LABEL.match(line))]
    is_on_every_line = 1 < len(labels) == sum(bool(line.strip()) for line in lines)
    if is_on_every_line and len({label["name"] for label in labels}) == 1:
        raise LfanError(
            f"Every line of {path} begins with a label or an id, such as {labels[0][0].strip()!r}, which "
            "would be scored as words. Remove them, or leave out --lines and --reference-lines to pair the "
            "files by id."
        )
    return lines
