"""A caption file, opened in the ways that formats share. Each way parses it only once."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from lfan.data.formats import binary_tables
from lfan.data.formats.columns import CaptionField, Columns, column_name
from lfan.data.formats.nesting import unnested
from lfan.data.formats.rows import Record, Row, RowReader, Rows, faults_at, numbered
from lfan.data.formats.tables import IsHeader, read_table
from lfan.io.files import numbered_lines, parse_json, read_json, read_text
from lfan.io.pickles import PICKLE_SUFFIXES, read_plain_pickle
from lfan.runtime.errors import LfanError

BINARY_SUFFIXES = (".parquet", ".xlsx", ".xlsm")


@dataclass
class CaptionFile:
    path: Path
    encoding: str = "utf-8"
    caption_field: CaptionField = None
    notes: set[str] = field(default_factory=set)  # the choices that were made in reading it
    doubts: list[str] = field(default_factory=list)  # which `lfan inspect` lists as problems

    @cached_property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @cached_property
    def text(self) -> str:
        return read_text(self.path, self.encoding)

    @cached_property
    def content(self) -> Any:
        """What a JSON file or a pickle holds, and None for any other file. JSON is always UTF-8."""
        if self.suffix in PICKLE_SUFFIXES:
            return read_plain_pickle(self.path)
        return read_json(self.path) if self.suffix == ".json" else None

    @cached_property
    def objects(self) -> list[tuple[str, Any]] | None:
        """The rows of JSON Lines, or of `content`. None for any other file."""
        if self.suffix in (".jsonl", ".ndjson"):
            lines = numbered_lines(read_text(self.path))
            return [(f"line {at}", parse_json(line, f"{self.path}, line {at},")) for at, line in lines]
        return None if self.content is None else list(numbered(_unwrapped(self.content)))

    def table(self, is_header: IsHeader | None = None, quotes_in_tsv: bool = True) -> Rows | None:
        """The rows, if the file is a table whose column names satisfy `is_header`, or are the usual ones."""
        is_header = is_header or (lambda names: Columns(names, self.caption_field).are_enough)
        if (objects := self.objects) is not None:
            first = objects[0][1] if objects else None
            return objects if isinstance(first, dict) and is_header([*map(column_name, first)]) else None
        if self.suffix == ".parquet":
            return binary_tables.parquet_rows(self.path, is_header)
        if self.suffix in BINARY_SUFFIXES:
            return binary_tables.workbook_rows(self._sheets, self.path, is_header)
        try:
            text = self.text
        except LfanError:  # it may be another format's binary file
            return None
        rows = read_table(text, self.path, is_header, quotes_in_tsv)
        return None if rows is None else ((f"line {number}", row) for number, row in rows)

    def records(
        self, rows: Rows, convert: Callable[[Any], Iterable[Row]] | None = None, timed: bool = True
    ) -> list[Record]:
        """Read rows that have the usual column names, or that `convert` gives them."""
        reader, place = RowReader(self.caption_field, timed, self.notes), "at its start"
        with faults_at(self.path, lambda: place):
            for place, row in rows:  # noqa: B007, since a fault's message reads it
                for each in convert(row) if convert else [row]:
                    for flat in unnested(each, self.caption_field):
                        reader.read(flat)
        return reader.finish()

    @cached_property
    def _sheets(self) -> binary_tables.Sheets:
        return binary_tables.read_sheets(self.path)


def _unwrapped(content: Any) -> Iterator[Any]:
    """A list's items, or what each id leads to: a caption, an object, or a list of either."""
    match content:
        case {"predictions": inner} | {"database": dict(inner)} | {"results": dict(inner)}:
            yield from _unwrapped(inner)
        case dict():
            for video_id, value in content.items():
                objects = [value] if isinstance(value, dict) else value
                if isinstance(objects, list) and objects and all(isinstance(it, dict) for it in objects):
                    yield from ({**each, "video_id": video_id} for each in objects)
                else:
                    yield {"id": video_id, "caption": value}
        case _:
            yield from content if isinstance(content, list | tuple) else [content]
