"""What the report of a sweep says."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lfan.apps.pages import charts
from lfan.apps.pages.scored import ScoredRun
from lfan.apps.sweeps.header import ListedRun, read_header
from lfan.apps.sweeps.table import Table
from lfan.apps.sweeps.table_files import read_table
from lfan.runs.run import Run
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track


def describe_sweep(folder: Path, split: str, overrides: Sequence[str]) -> dict[str, Any]:
    """The values for assets/sweep.html. A variant's captions are those of its first finished seed."""
    header = read_header(folder)
    table = read_table(folder, header)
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
