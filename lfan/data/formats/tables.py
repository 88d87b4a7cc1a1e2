"""The one reader of CSV and TSV text."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from operator import eq
from pathlib import Path

from lfan.data.formats.columns import column_name
from lfan.runtime.errors import LfanError

DELIMITERS = ",\t;|"
MAX_ROWS_ABOVE_HEADER = 20

Row = tuple[int, dict[str, str]]  # a line number, and cells by column


def read_table(text: str, path: Path, is_header: Callable[[Collection[str]], bool]) -> Iterator[Row] | None:
    """The rows below the first one whose column names satisfy `is_header`, or None if none does."""
    for number, line in enumerate(islice(io.StringIO(text, newline=None), MAX_ROWS_ABOVE_HEADER), start=1):
        for delimiter in DELIMITERS:
            columns = [column_name(cell).strip('"') for cell in line.split(delimiter)]
            if is_header(columns):
                return _rows(text, path, delimiter, header_line=number)
    return None


def header_columns(cells: Iterable[str], path: Path) -> list[str]:
    columns = [column_name(cell) for cell in cells]
    if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise LfanError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    return columns


def _rows(text: str, path: Path, delimiter: str, header_line: int) -> Iterator[Row]:
    lines = islice(io.StringIO(text, newline=None), header_line - 1, None)
    # How2Sign's tab-separated files hold sentences with bare, unpaired quotes.
    bare_quotes = delimiter == "\t" and "SENTENCE_NAME" in text[:200]
    quote = None if bare_quotes else '"'
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)
    line = header_line
    try:
        columns = header_columns(next(reader), path)
        while True:
            line = header_line + reader.line_num
            if (cells := next(reader, None)) is None:
                return
            if "".join(cells[len(columns) :]).strip():
                raise LfanError(
                    f"{path}, line {line}, has more cells than the header. "
                    f"Put quotes around text that holds {delimiter!r}."
                )
            repeats_header = len(cells) == len(columns) and all(map(eq, map(column_name, cells), columns))
            if "".join(cells).strip() and not repeats_header:
                yield line, dict(zip(columns, cells, strict=False))
    except csv.Error as error:
        raise LfanError(f"{path}, line {line}, is not valid CSV: {error}. Check its quotes.") from error
