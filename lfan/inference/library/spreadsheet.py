"""A listing as CSV, which a spreadsheet may have saved in its own way.

Spreadsheets rewrite whatever looks like a number or a date. So the last cell, `record`, holds a row's id and
numbers exactly, together with how the row was made.
"""

import codecs
import csv
import io
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from lfan.data.formats.columns import column_name
from lfan.data.formats.tables import DELIMITERS, MAX_ROWS_ABOVE_HEADER, below_header
from lfan.inference.library.rows import FORMAT_VERSION, Row, checked
from lfan.runtime.errors import LfanError

SHOT_COLUMNS = ("video_id", "path", "start", "end", "caption", "confidence", "keywords", "blank", "still")
OF_SHOTS_ONLY = ("start", "end", "still")
# Without its keys, which a user's "replace all" could hit.
IN_RECORD = (
    *("format_version", "video_id", "start", "end", "confidence", "caption_checksum", "checksum"),
    *("fingerprint", "stamp", "settings"),
)
YES = ("yes", "y", "true", "x", "1")
ROUNDING = 0.0501  # seconds: a time that a spreadsheet shows with one decimal is not a corrected one

_FORMULA = re.compile(r"'*\s*[-=+@]")  # with the apostrophes that already guard one
_THOUSANDS = re.compile(r"\.(?=[0-9]{3},)|,(?=[0-9]{3}\.)|['\s](?=[0-9]{3})")
_TIME = re.compile(r"(?:(?:([0-9]+):)?([0-9]+):)?([0-9]*[.,]?[0-9]+(?:[eE][-+]?[0-9]{1,2})?)")


def columns_of(shots: bool) -> list[str]:
    return [*(name for name in SHOT_COLUMNS if shots or name not in OF_SHOTS_ONLY), "error"]


class Spreadsheet:
    """Writes as the file that it last read was laid out. The user's own columns are a row's `notes`."""

    def __init__(self, columns: Sequence[str] = ()) -> None:
        self.own_columns, self.columns = list(columns), list(columns)
        self.separator, self.above = ",", ""

    def parse(self, content: bytes, path: Path) -> tuple[Iterator[Row], bytes]:
        """The rows, read as they are asked for, and the beginning of one that a crash may have left."""
        ended, line_end, last = content.rpartition(b"\n")
        is_torn = line_end and last.startswith(b'"') and not re.search(rb'\w{12}"+\]"', last)
        try:
            text = (ended if is_torn else content).decode("utf-8-sig")
        except UnicodeError:
            raise LfanError(f'{path} is not UTF-8 text. Save it as "CSV UTF-8".') from None
        return self._rows(text, path), last if is_torn else b""

    def _rows(self, text: str, path: Path) -> Iterator[Row]:
        for number, cells in below_header(self._lines(text, path), path) if text.strip() else ():
            try:
                yield self._row(cells)
            except LfanError as error:
                raise LfanError(f"Line {number} of {path}: {error}") from None

    def head(self, rows: Iterable[Row]) -> str:
        """What stands above these rows. Without the byte order mark, Excel would not take it for UTF-8."""
        wanted = [*self.columns, *self.own_columns, *(name for row in rows for name in row.get("notes", ()))]
        names = {column_name(name): name for name in reversed(wanted)}
        self.columns = [names[key] for key in dict.fromkeys(map(column_name, wanted))]
        self.columns.sort(key=lambda name: column_name(name) == "record")  # a line that has it is whole
        return codecs.BOM_UTF8.decode() + self.above + self._joined(self.columns)

    def line(self, row: Row) -> str:
        cells = {column_name(key): self._cell(value) for key, value in row.items()}
        cells |= {column_name(name): text for name, text in row.get("notes", {}).items()}
        cells["record"] = json.dumps([row.get(key) for key in IN_RECORD])
        return self._joined(cells.get(column_name(name), "") for name in self.columns)

    def _cell(self, value: object) -> str:
        if isinstance(value, bool):
            return "yes" if value else "no"  # TRUE would come back in the user's language
        if isinstance(value, int | float):  # with fewer decimals, 12.5 would be a date in some countries
            return f"{value:.3f}".replace(".", "," if self.separator == ";" else ".")
        text = ", ".join(value) if isinstance(value, list) else str(value or "")
        return f"'{text}" if _FORMULA.match(text) else text

    def _joined(self, cells: Iterable[str]) -> str:
        line = io.StringIO()
        # All is quoted, or a spreadsheet that also splits at semicolons would cut a caption into cells.
        csv.writer(line, delimiter=self.separator, quoting=csv.QUOTE_ALL).writerow(cells)
        return line.getvalue()

    def _lines(self, text: str, path: Path) -> Iterator[tuple[int, list[str]]]:
        """From the header on, with their numbers."""
        lines = io.StringIO(text, newline="").readlines()
        for above, line in enumerate(islice(lines, MAX_ROWS_ABOVE_HEADER)):
            for mark in DELIMITERS:
                if {"path", "caption", "record"} <= {column_name(it).strip('"') for it in line.split(mark)}:
                    self.separator, self.above = mark, "".join(lines[:above])
                    reader = csv.reader(lines[above:], delimiter=mark, skipinitialspace=True, strict=True)
                    try:
                        header, *body = [(above + reader.line_num, cells) for cells in reader]
                    except csv.Error as error:
                        where = f"Line {above + reader.line_num} of {path}"
                        raise LfanError(f"{where} is not valid CSV: {error}. Check its quotes.") from None
                    filled = {at for _, cells in body for at, cell in enumerate(cells) if cell.strip()}
                    names = [it or f"column {at + 1}" * (at in filled) for at, it in enumerate(header[1])]
                    self.columns = [name for name in names if name]
                    return iter([(header[0], names), *body])
        raise LfanError(
            f"{path} lacks the columns path, caption and record, so it is not as `lfan caption --format csv "
            "--out FILE` writes it. Restore them, or name another file."
        )

    def _row(self, cells: dict[str, str]) -> Row:
        def text(name: str) -> str:
            cell = cells.get(column_name(name), "").strip()
            return cell.removeprefix("'") if _FORMULA.match(cell) else cell

        record = _record(text("record"), text("path"))
        start, end, confidence = (record.pop(key) for key in ("start", "end", "confidence"))
        row: Row = {"error": text("error")} if text("error") else {}
        if text("caption") or not row:
            keywords = [word.strip() for word in re.split("[,;]", text("keywords")) if word.strip()]
            result = {"confidence": confidence, "blank": text("blank").lower() in YES}
            if start is None:  # a whole video's row has only what there is to say
                result = {
                    key: value for key, value in result.items() if value is not None and value is not False
                }
            else:
                result |= {"start": _time(text("start"), start), "end": _time(text("end"), end)}
                result["still"] = text("still").lower() in YES
            row |= {"caption": text("caption"), "keywords": keywords} | result
        known = set(map(column_name, [*columns_of(start is not None), "model_caption", "record"]))
        others = [name for name in self.columns if column_name(name) not in known]
        if notes := {name: cell for name in others if (cell := cells.get(column_name(name)))}:
            row["notes"] = notes
        return record | row | {"model_caption": text("model_caption") or None}


def _record(cell: str, path: str) -> Row:
    with suppress(ValueError, RecursionError, TypeError, LookupError):
        values = json.loads(cell)
        record = dict(zip(IN_RECORD, values, strict=values[0] == FORMAT_VERSION))
        if path and (row := checked(record | {"path": path})):
            return row
    raise LfanError(
        "its path or record is missing or changed. Restore it, or delete the row. To add a shot, copy a "
        "whole row of its video."
    )


def _time(cell: str, written: float) -> float:
    """The time that was `written`, unless the cell gives another and not just another spelling."""
    # A mark before three digits may be the thousands', or a decimal mark that was taken for that.
    unmarked = re.sub(r"[.,'\s](?=[0-9]{3})", "", cell)
    if not cell or unmarked == f"{1000 * written:.0f}" or cell != unmarked == f"{written:.0f}":
        return written
    if not (parts := _TIME.fullmatch(_THOUSANDS.sub("", unicodedata.normalize("NFKC", cell)))):
        raise LfanError(f"{cell!r:.40} is not a time. Write seconds, such as 62.5, or empty the cell.")
    hours, minutes, seconds = (float(part.replace(",", ".")) for part in parts.groups("0"))
    time = round(3600 * hours + 60 * minutes + seconds, 3)
    return written if abs(time - written) < ROUNDING else time
