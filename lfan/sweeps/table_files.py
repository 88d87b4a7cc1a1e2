"""A sweep's table on disk: typed JSON for programs, and Markdown, CSV and LaTeX for people."""

import csv
import io
from pathlib import Path

from pydantic import TypeAdapter

from lfan.io.files import read_json, read_text, write_json, write_text
from lfan.runtime.errors import LfanError
from lfan.sweeps.header import Header
from lfan.sweeps.summary import Difference, Row, Spread
from lfan.sweeps.table import Table

_TYPED = TypeAdapter(Table)


def write_table(sweep: Path, table: Table) -> None:
    write_json(sweep / "table.json", _TYPED.dump_python(table, mode="json"))
    for suffix, text in {"md": table.markdown(), "csv": table.csv(), "tex": table.latex()}.items():
        write_text(sweep / f"table.{suffix}", text)


def read_table(sweep: Path, header: Header) -> Table:
    """The table is written last, so a sweep that was stopped has none, or that of an earlier command."""
    is_old = header.format_version == 1
    file = sweep / ("table.csv" if is_old else "table.json")
    variants = list(dict.fromkeys(each.variant for each in header.runs))
    refusal = LfanError(f"{file} is missing, damaged or out of date. Run `lfan sweep` again to write it.")
    try:
        table = _from_version_1(file, variants, header) if is_old else _TYPED.validate_python(read_json(file))
    except (LfanError, OSError, csv.Error, LookupError, ValueError, TypeError, AttributeError) as error:
        raise refusal from error
    if ([row.variant for row in table.rows], table.baseline) != (variants, header.baseline):
        raise refusal
    return table


def _from_version_1(file: Path, variants: list[str], header: Header) -> Table:
    """Version 1 kept its figures only as CSV, with a quote mark before a name that looks like a formula."""
    lines, rows = list(csv.DictReader(io.StringIO(read_text(file)))), []
    (metric,) = (key.removesuffix(" difference") for key in lines[0] if key.endswith(" difference"))
    for variant, line in zip(variants, lines, strict=True):
        name = line.pop("variant")
        cells = {key: float(cell) for key, cell in line.items() if cell}
        figures = {
            key: Spread(mean, cells.get(f"{key} deviation"))
            for key, mean in cells.items()
            if f"{key} deviation" in line
        }
        gain = [cells[key] for part in ("difference", "low", "high") if (key := f"{metric} {part}") in cells]
        rows.append(
            Row(
                variant if name == f"'{variant}" else name,
                int(cells["seeds finished"]),
                int(cells["seeds planned"]),
                figures,
                int(cells["parameters"]) if "parameters" in cells else None,
                cells.get("minutes"),
                Difference(*gain) if gain else None,
            )
        )
    return Table(rows, header.baseline, metric)
