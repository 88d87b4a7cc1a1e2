"""Tables in Excel workbooks and Parquet files. The libraries load only when such a file is read."""

import re
import warnings
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from lfan.data.formats.columns import column_name
from lfan.data.formats.rows import Rows, known_split, numbered
from lfan.data.formats.tables import MAX_ROWS_ABOVE_HEADER, IsHeader, below_header
from lfan.io.files import MAX_TEXT_BYTES
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.extras import require_extra

MAX_CELLS = 20_000_000
MIN_ROW_COST = 10  # in cells, since one far cell stands for all the empty rows above it
MAX_NUMBERS_IN_CELL = 100  # on average; a column with more holds features, and is left unread
UNCALCULATED = (
    "#UNCALCULATED!"  # in place of a formula whose value was never saved, as when a script wrote it
)

# A workbook spells a line break `_x000D_`. The library's `unescape` would also take the `_x1080_` of a name.
_ESCAPED_SPACE = re.compile("_x000[9A-D]_", re.IGNORECASE)

Sheets = dict[str, list[list[str]]]


def read_sheets(path: Path) -> Sheets:
    require_extra("excel", f"Reading {path}", "openpyxl")
    import openpyxl

    # The library warns of styles and extensions that it skips, none of which hold captions.
    with _read_as(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, unpacked_bytes=sum(member.file_size for member in archive.infolist()))
        with (
            closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as values,
            closing(openpyxl.load_workbook(path, read_only=True)) as formulas,
        ):
            visible = (sheet for sheet in values.worksheets if sheet.sheet_state == "visible")
            return {sheet.title: _cells(sheet, formulas[sheet.title], path) for sheet in visible}


def workbook_rows(sheets: Sheets, path: Path, is_header: IsHeader) -> Rows | None:
    """The sheet that has such a header. There may be several if each is named after a split."""
    tables = {}
    for name, cells in sheets.items():
        for above, header in enumerate(cells[:MAX_ROWS_ABOVE_HEADER]):
            if is_header([*map(column_name, header)]):
                even = ((row + [""] * len(header))[: len(header)] for row in cells[above:])
                tables[name] = list(below_header(enumerate(even, start=above + 1), path))
                break
    filled = [name for name, rows in tables.items() if rows]
    if len(filled) > 1 and not all(map(known_split, filled)):
        raise LfanError(
            f"{path} has captions on several sheets: {some_of(filled)}. Keep one, or name them train, "
            "validation and test."
        )
    rows = (
        (f"sheet {name!r}, row {number}", {"split": name, **row} if len(filled) > 1 else row)
        for name in filled
        for number, row in tables[name]
    )
    return rows if tables else None


def parquet_rows(path: Path, is_header: IsHeader) -> Rows | None:
    require_extra("parquet", f"Reading {path}", "pyarrow")
    import pyarrow.parquet

    def rows() -> Iterator[dict[str, Any]]:
        with _read_as(path, "a Parquet file"), pyarrow.parquet.ParquetFile(path) as file:
            unpacked_bytes = 0
            for batch in file.iter_batches(batch_size=64, columns=_small_columns(file, path)):
                # A repeated text is stored once, so its full size shows only as it is read.
                _check_size(path, unpacked_bytes := unpacked_bytes + batch.nbytes)
                yield from ({name: _parquet_cell(row[name]) for name in row} for row in batch.to_pylist())

    with _read_as(path, "a Parquet file"):
        names = [*map(column_name, pyarrow.parquet.read_schema(path).names)]
    return numbered(rows(), "row") if is_header(names) else None


def _small_columns(file: Any, path: Path) -> list[str]:
    """All but those of bytes and of features. Hugging Face keeps whole videos beside their paths."""
    values, sizes = Counter[str](), Counter[str]()
    for group in map(file.metadata.row_group, range(file.num_row_groups)):
        for chunk in map(group.column, range(group.num_columns)):
            values[chunk.path_in_schema] += chunk.num_values
            sizes[chunk.path_in_schema] += chunk.total_uncompressed_size
    most = MAX_NUMBERS_IN_CELL * file.metadata.num_rows
    names = [
        column.path
        for column in file.schema
        if column.logical_type.type == "STRING"
        or (column.physical_type != "BYTE_ARRAY" and values[column.path] <= most)
    ]
    _check_size(path, sum(sizes[name] for name in names), sum(values[name] for name in names))
    return names


def _parquet_cell(value: Any) -> Any:
    value = value["path"] if isinstance(value, dict) and "path" in value else value
    return "" if value is None else value


def _cells(values: Any, formulas: Any, path: Path) -> list[list[str]]:
    """The library gives a sheet's values or its formulas, and never both."""
    for sheet in (values, formulas):
        sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    rows, count = [], 0
    for row, as_typed in zip(values.iter_rows(), formulas.iter_rows(values_only=True), strict=True):
        _check_size(path, cells=(count := count + max(len(row), MIN_ROW_COST)))
        rows.append(list(map(_cell_text, row, as_typed)))
    return rows


def _cell_text(cell: Any, as_typed: Any) -> str:
    if (value := cell.value) is None:
        return UNCALCULATED if as_typed and cell.data_type == "n" else ""  # a saved "" has the type of text
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return f"{value:.15G}"  # as a spreadsheet shows it: 7 and not 7.0, and 1E+20 where digits are lost
    return _ESCAPED_SPACE.sub(" ", str(value))


def _check_size(path: Path, unpacked_bytes: int = 0, cells: int = 0) -> None:
    if unpacked_bytes > MAX_TEXT_BYTES or cells > MAX_CELLS:
        raise LfanError(
            f"{path} unpacks to more than the limit of {MAX_TEXT_BYTES >> 20} MiB or {MAX_CELLS:,} cells. "
            "Split it."
        )


@contextmanager
def _read_as(path: Path, kind: str) -> Iterator[None]:
    """For a damaged file, the libraries raise whatever their zip, XML and Thrift parsers do."""
    try:
        yield
    except LfanError:
        raise
    except Exception as error:
        raise LfanError(f"Cannot read {path} as {kind}: {error!s:.200}. Save it again, or as CSV.") from error
