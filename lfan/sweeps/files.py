"""A sweep's own files: the list of its runs, and its table in four formats. Reading them needs no torch."""

import csv
import io
import json
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from lfan.io.files import read_json, read_json_as, read_text, read_versioned
from lfan.io.owned import OwnedFile
from lfan.runtime.errors import LfanError
from lfan.sweeps.table import Gain, Row, Spread, Table

FORMAT_VERSION = 3
HEADER = "sweep.json"
_TYPED = TypeAdapter(Table)
_DAMAGE = (LfanError, OSError, csv.Error, LookupError, ValueError, TypeError, AttributeError)


class ListedRun(BaseModel):
    variant: str
    seed: int
    run: str  # its folder, below the sweep's

    @property
    def label(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    def has_scores(self, sweep: Path) -> bool:
        return (sweep / self.run / "metrics.json").exists()


class Header(BaseModel):
    format_version: int = FORMAT_VERSION
    baseline: str
    runs: list[ListedRun]

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(each.variant for each in self.runs))


def read_header(sweep: Path) -> Header:
    read_versioned(sweep / HEADER, "sweep", FORMAT_VERSION)
    return read_json_as(sweep / HEADER, Header)


def write_table(sweep: Path, table: Table) -> None:
    for name, text in _files(table).items():
        OwnedFile(sweep / name).write(text)


def claim_table(sweep: Path) -> None:
    """Refuse, before any work, if the table would replace a user's file.

    A file that has no record is lfan's while it is exactly what the saved figures render to.
    """
    with suppress(*_DAMAGE):
        table = _saved(sweep, read_header(sweep))
        for name, text in [*_files(table).items(), ("table.csv", table.csv(costs=False))]:
            if (sweep / name).is_file() and read_text(sweep / name) == text:
                OwnedFile(sweep / name).write(text)
    for suffix in ("json", "md", "csv", "tex"):
        OwnedFile(sweep / f"table.{suffix}").require_free()


def read_table(sweep: Path, header: Header) -> Table:
    """The table is written last, so a sweep that was stopped has none, or that of an earlier command."""
    with suppress(*_DAMAGE):
        table = _saved(sweep, header)
        if ([row.variant for row in table.rows], table.baseline) == (header.variants, header.baseline):
            return table
    raise LfanError(
        f"The table of {sweep} is missing, damaged or out of date. Run `lfan sweep` again to write it."
    )


def _files(table: Table) -> dict[str, str]:
    values = _TYPED.dump_python(table, mode="json", exclude=None if table.verdicts else {"verdicts"})
    texts = {"json": json.dumps(values, indent=2, ensure_ascii=False) + "\n"}
    texts |= {"md": table.markdown(), "csv": table.csv(), "tex": table.latex()}
    return {f"table.{suffix}": text for suffix, text in texts.items()}


def _saved(sweep: Path, header: Header) -> Table:
    """Version 1 kept its figures only as CSV, with a quote mark before a name that looks like a formula."""
    if header.format_version > 1:
        return _TYPED.validate_python(read_json(sweep / "table.json"))
    lines, rows = list(csv.DictReader(io.StringIO(read_text(sweep / "table.csv")))), []
    (metric,) = (key.removesuffix(" difference") for key in lines[0] if key.endswith(" difference"))
    for variant, line in zip(header.variants, lines, strict=True):
        name = variant if line["variant"] == f"'{variant}" else line["variant"]
        cells = {key: float(cell) for key, cell in line.items() if cell and key != "variant"}
        columns = [key for key in cells if f"{key} deviation" in line]
        figures = {key: Spread(cells[key], cells.get(f"{key} deviation")) for key in columns}
        gain = [cells[key] for part in ("difference", "low", "high") if (key := f"{metric} {part}") in cells]
        finished, planned = int(cells["seeds finished"]), int(cells["seeds planned"])
        size, minutes = int(cells.get("parameters", 0)) or None, cells.get("minutes")
        rows.append(Row(name, finished, planned, figures, size, minutes, Gain(*gain) if gain else None))
    return Table(rows, header.baseline, metric)
