"""The one reader of tables: it finds the header, and refuses rows that don't fit it."""

import csv
import io
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import islice
from operator import eq
from pathlib import Path

from lfan.data.formats.columns import column_name
from lfan.io.files import MAX_TEXT_BYTES
from lfan.runtime.errors import LfanError

DELIMITERS = ",\t;|"
MAX_ROWS_ABOVE_HEADER = 20
MAX_HEAD_CHARACTERS = 2**16  # in which the header is looked for

IsHeader = Callable[[Collection[str]], bool]  # of names as `column_name` spells them
Lines = Iterator[tuple[int, Sequence[str]]]  # a line number, and its cells
NumberedRows = Iterator[tuple[int, dict[str, str]]]


def read_table(text: str, path: Path, is_header: IsHeader, quotes_in_tsv: bool = True) -> NumberedRows | None:
    """The rows of CSV or TSV text below the first line that satisfies `is_header`, or None if none does."""
    head = islice(io.StringIO(text[:MAX_HEAD_CHARACTERS], newline=None), MAX_ROWS_ABOVE_HEADER)
    for above, line in enumerate(head):
        for delimiter in DELIMITERS:
            if is_header([column_name(cell).strip('"') for cell in line.split(delimiter)]):
                quote = '"' if quotes_in_tsv or delimiter != "\t" else None
                return below_header(_csv_lines(text, path, delimiter, quote, above), path)
    return None


def below_header(lines: Lines, path: Path) -> NumberedRows:
    """The first line is the header. Empty lines, and those that repeat it, are passed over."""
    columns = [column_name(cell) for cell in next(lines)[1]]
    if repeated := [name for name, count in Counter(columns).items() if name and count > 1]:
        raise LfanError(f"{path} has two columns named {repeated[0]!r}. Rename one.")
    for number, cells in lines:
        if len(cells) > len(columns) and "".join(cells[len(columns) :]).strip():
            raise LfanError(
                f"{path}, line {number}, has more cells than the header. "
                "Put quotes around text that holds the mark between cells."
            )
        repeats_header = len(cells) == len(columns) and all(map(eq, map(column_name, cells), columns))
        if "".join(cells).strip() and not repeats_header:
            yield number, dict(zip(columns, cells, strict=False))


def _csv_lines(text: str, path: Path, delimiter: str, quote: str | None, above: int) -> Lines:
    csv.field_size_limit(MAX_TEXT_BYTES)  # captions have a limit of their own, whose message names the video
    lines = islice(io.StringIO(text, newline=None), above, None)
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True)
    number = above + 1
    try:
        for cells in reader:
            yield number, cells
            number = above + 1 + reader.line_num
    except csv.Error as error:
        raise LfanError(f"{path}, line {number}, is not valid CSV: {error}. Check its quotes.") from error
