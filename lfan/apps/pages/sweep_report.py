"""What the report of a sweep says."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lfan.apps.pages import charts
from lfan.apps.pages.scored import ScoredRun
from lfan.apps.sweeps.header import ListedRun, read_header
from lfan.apps.sweeps.summary import Difference, Row, Spread
from lfan.apps.sweeps.table import Table
from lfan.io.files import read_text
from lfan.runs.run import Run
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track


def describe_sweep(folder: Path, split: str, overrides: Sequence[str]) -> dict[str, Any]:
    """The values for assets/sweep.html. A variant's captions are those of its first finished seed."""
    header = read_header(folder)
    table = _read_table(folder, list(dict.fromkeys(each.variant for each in header.runs)), header.baseline)
    firsts: dict[str, ListedRun] = {}
    for each in header.runs:
        if each.has_scores(folder):
            firsts.setdefault(each.variant, each)
    if not firsts:
        raise LfanError(f"No run of {folder} has finished. Run `lfan sweep` again to see why.")

    sides, references = [], dict[str, list[str]]()
    for each in track(firsts.values(), "Scoring clips"):
        scored = ScoredRun(Run(folder / each.run), [split], overrides)
        rows = scored.rows(split, scored.scorers[split].statistics(scored.captions[split]))
        sides.append({"name": each.label, "clips": rows})
        references |= scored.references(split)
    first = list(firsts).index(table.baseline) if table.baseline in firsts else 0
    return {
        "metric": table.metric,
        "baseline": table.baseline,
        "table": table.cells(),
        "charts": _charts(table),
        "compared": (first, len(sides) - 1 if first < len(sides) - 1 else 0),
        "data": {"sides": sides, "references": list(references.items()), "views": []},
    }


def _charts(table: Table) -> dict[str, str]:
    scores: dict[str, tuple[float, float, float]] = {}
    gains: dict[str, tuple[float, float, float]] = {}
    for row in table.rows:
        if spread := row.figures.get(table.metric):
            reach = spread.deviation or 0
            scores[row.variant] = (spread.mean, spread.mean - reach, spread.mean + reach)
        if row.difference:
            gains[row.variant] = row.difference
    titled = {
        f"Test {table.metric}, ± the deviation over seeds": scores,
        f"Gain in {table.metric} over the baseline, with its 95% interval": gains,
    }
    return {title: charts.error_bars(title, bars, bars is gains) for title, bars in titled.items() if bars}


def _read_table(folder: Path, variants: Sequence[str], baseline: str) -> Table:
    """From table.csv, so that the report's figures are the sweep's own."""
    file = folder / "table.csv"
    lines = list(csv.DictReader(io.StringIO(read_text(file)))) if file.exists() else []
    try:
        (metric,) = (key.removesuffix(" difference") for key in lines[0] if key.endswith(" difference"))
        return Table([_row(*pair, metric) for pair in zip(variants, lines, strict=True)], baseline, metric)
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise LfanError(f"{file} is missing or out of date. Run `lfan sweep` again to write it.") from error


def _row(variant: str, line: dict[str, str], metric: str) -> Row:
    if line.pop("variant") not in (variant, f"'{variant}"):
        raise ValueError("another variant's line")
    cells = {key: float(cell) for key, cell in line.items() if cell}
    figures = {
        key: Spread(value, cells.get(f"{key} deviation"))
        for key, value in cells.items()
        if f"{key} deviation" in line
    }
    gain = [cells[key] for part in ("difference", "low", "high") if (key := f"{metric} {part}") in cells]
    return Row(
        variant,
        int(cells["seeds finished"]),
        int(cells["seeds planned"]),
        figures,
        int(cells["parameters"]) if "parameters" in cells else None,
        cells.get("minutes"),
        Difference(*gain) if gain else None,
    )
