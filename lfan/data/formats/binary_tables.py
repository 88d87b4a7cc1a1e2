"""Captions in Excel workbooks and Parquet files. The libraries load only when such a file is read."""

import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

from lfan.data.formats.columns import CaptionField, Columns, column_name
from lfan.data.formats.rows import Rows, known_split
from lfan.data.formats.tables import MAX_ROWS_ABOVE_HEADER, Row, header_columns
from lfan.data.formats.text_layouts import no_header
from lfan.io.files import MAX_TEXT_BYTES
from lfan.runtime.errors import LfanError, some_of

MAX_CELLS = 20_000_000
MIN_ROW_COST = 10  # in cells, since one far cell stands for all the empty rows above it


def workbook_rows(path: Path, caption_field: CaptionField) -> Rows:
    """The sheet that holds captions. There may be several if each is named after a split."""
    sheets = {name: _below_header(cells, path, caption_field) for name, cells in _sheets(path)}
    if all(rows is None for rows in sheets.values()):
        raise no_header(path, caption_field)
    tables = {name: rows for name, rows in sheets.items() if rows}
    if len(tables) > 1 and not all(map(known_split, tables)):
        raise LfanError(
            f"{path} has captions on several sheets: {some_of(tables)}. Keep one, or name them train, "
            "validation and test."
        )
    for name, rows in tables.items():
        for number, row in rows:
            yield f"sheet {name!r}, row {number}", ({"split": name, **row} if len(tables) > 1 else row)


def parquet_rows(path: Path, caption_field: CaptionField) -> Rows:
    import pyarrow.parquet

    with _read_as(path, "a Parquet file"), pyarrow.parquet.ParquetFile(path) as file:
        columns = Columns(file.schema_arrow.names, caption_field)
        if not columns.are_enough:
            raise no_header(path, caption_field)
        # Hugging Face keeps a whole video in a column of `bytes` and `path`. Only the path is read.
        videos = {name for name in columns.paths if file.schema_arrow.field(name).type.num_fields}
        wanted = [f"{name}.path" if name in videos else name for name in columns.used()]
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        chunks = [
            chunk
            for group in groups
            for chunk in map(group.column, range(group.num_columns))
            if any(f"{chunk.path_in_schema}.".startswith(f"{name}.") for name in wanted)
        ]
        _check_size(path, sum(chunk.total_uncompressed_size for chunk in chunks))
        _check_count(path, sum(chunk.num_values for chunk in chunks))
        rows, unpacked_bytes = [], 0
        # A repeated text is stored once, so its full size shows only as it is read.
        for batch in file.iter_batches(batch_size=64, columns=wanted):
            _check_size(path, unpacked_bytes := unpacked_bytes + batch.nbytes)
            rows += batch.to_pylist()
        for row in rows:
            row |= {name: row[name] and row[name]["path"] for name in videos}
    for number, row in enumerate(rows, start=1):
        # A null is a table's empty cell.
        yield f"row {number}", {name: "" if value is None else value for name, value in row.items()}


def _sheets(path: Path) -> list[tuple[str, list[list[str]]]]:
    import openpyxl

    # The library warns of styles and extensions that it skips, none of which hold captions.
    with _read_as(path, "an Excel workbook"), warnings.catch_warnings(action="ignore"):
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            return [
                (sheet.title, _cells(sheet, path))
                for sheet in book.worksheets
                if sheet.sheet_state == "visible"
            ]


def _cells(sheet: Any, path: Path) -> list[list[str]]:
    sheet.reset_dimensions()  # some programs state a wrong size, which would hide rows
    rows, count = [], 0
    for row in sheet.iter_rows(values_only=True):
        _check_count(path, count := count + max(len(row), MIN_ROW_COST))
        rows.append(list(map(_cell_text, row)))
    return rows


def _cell_text(value: Any) -> str:
    if isinstance(value, timedelta):
        value = value.total_seconds()
    if isinstance(value, float):
        return f"{value:.15G}"  # as a spreadsheet shows it: 7 and not 7.0, and 1E+20 where digits are lost
    return "" if value is None else str(value)


def _below_header(
    cells: Sequence[Sequence[str]], path: Path, caption_field: CaptionField
) -> list[Row] | None:
    for place, header in enumerate(cells[:MAX_ROWS_ABOVE_HEADER]):
        if Columns(header, caption_field).are_enough:
            names = header_columns(header, path)
            return [
                (number, dict.fromkeys(names, "") | dict(zip(names, row, strict=False)))
                for number, row in enumerate(cells[place + 1 :], start=place + 2)
                if any(map(str.strip, row)) and list(map(column_name, row)) != names
            ]
    return None


def _check_count(path: Path, cells: int) -> None:
    if cells > MAX_CELLS:
        raise LfanError(f"{path} is over the limit of {MAX_CELLS:,} cells. Split it, or save it as CSV.")


def _check_size(path: Path, unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_TEXT_BYTES:
        raise LfanError(f"{path} unpacks to more than the limit of {MAX_TEXT_BYTES >> 20} MiB. Split it.")


@contextmanager
def _read_as(path: Path, kind: str) -> Iterator[None]:
    """For a damaged file, the libraries raise whatever their zip, XML and Thrift parsers do."""
    try:
        yield
    except LfanError:
        raise
    except Exception as error:
        raise LfanError(f"Cannot read {path} as {kind}: {error!s:.200}. Save it again, or as CSV.") from error
