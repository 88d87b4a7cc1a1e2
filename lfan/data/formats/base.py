"""What a caption format is."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import ClassVar

from lfan.data.formats.columns import CaptionField, column_name
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record, Row, Rows
from lfan.runtime.errors import LfanError, some_of


class CaptionFormat:
    """One layout of caption files."""

    in_folders: ClassVar[bool] = False  # whether a folder stands for the files below it that this owns

    def owns(self, file: CaptionFile) -> bool:
        """Whether the file has this layout. Every file is offered, unless the user names a format."""
        raise NotImplementedError

    def read(self, file: CaptionFile) -> Iterable[Record]:
        raise NotImplementedError

    def find(self, below: Sequence[Path], is_named: bool) -> list[Path]:
        """Its files among all those below a folder. `is_named` tells that the user asked for this format."""
        return [path for path in below if self.owns(CaptionFile(path))] if self.in_folders or is_named else []

    def choose(self, paths: Sequence[Path], caption_field: CaptionField) -> list[Path]:
        """Which of those to read."""
        return list(paths)


class TableFormat(CaptionFormat):
    """A layout that is known by its `columns`, whether it is saved as CSV, Excel, Parquet or JSON."""

    columns: ClassVar[tuple[str, ...]]
    timed: ClassVar[bool] = True  # False if the clips are cut already, so that times refer to their source
    quotes_in_tsv: ClassVar[bool] = True  # False if a quote between tabs is an ordinary character

    def convert(self, row: Row) -> Iterable[Row]:
        """Rows with the usual column names, for a row of the file. It spells `columns` as they are given."""
        yield row

    def owns(self, file: CaptionFile) -> bool:
        return self._rows(file) is not None

    def read(self, file: CaptionFile) -> Iterable[Record]:
        if (rows := self._rows(file)) is None:
            raise LfanError(f"{file.path} needs the columns {some_of(self.columns)}. Check `format`.")
        spelling = {column_name(name): name for name in self.columns}

        def converted(row: Row) -> Iterable[Row]:
            return self.convert({spelling.get(column_name(key), key): row[key] for key in row})

        return file.records(rows, converted, self.timed)

    def _rows(self, file: CaptionFile) -> Rows | None:
        return file.table(set(map(column_name, self.columns)).issubset, self.quotes_in_tsv)
