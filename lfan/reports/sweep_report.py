"""What the report of a sweep says."""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from lfan.checkpoint.run_folder import Run
from lfan.reports import charts
from lfan.reports.scored import ScoredRun
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.sweeps.files import read_header, read_table
from lfan.sweeps.summary import Tested, comparable, judge
from lfan.sweeps.table import Row, Table

STALE = (
    "The sweep's table is not of the runs that it now holds, so it is left out. This happens when a rerun "
    "is stopped, or a run fails. Let `lfan sweep` finish, then report again."
)


def describe_sweep(folder: Path, split: str, overrides: Sequence[str]) -> dict[str, Any]:
    """The values for assets/sweep.html. A variant's captions are those of its first finished seed."""
    header = read_header(folder)
    table = read_table(folder, header)
    finished: dict[str, dict[str, Run]] = defaultdict(dict)  # by variant, then by label
    for each in header.runs:
        if each.has_scores(folder):
            finished[each.variant][each.label] = Run(folder / each.run)
    if not finished:
        raise LfanError(f"No run of {folder} has finished. Run `lfan sweep` again to see why.")
    is_current = all(_is_of(row, finished.get(row.variant, {}).values()) for row in table.rows)

    sides, references, tested = dict[str, Any](), dict[str, list[str]](), dict[str, Tested]()
    changed, teachers, notices = set[str](), list[str](), [] if is_current else [STALE]
    for variant, runs in track(finished.items(), "Scoring clips"):
        label = next(iter(runs))
        scored = ScoredRun(runs[label], list(dict.fromkeys([split, "test"])), overrides)
        scorer = scored.scorers["test"]
        sides[variant] = {"name": label, "metric": scorer.main_metric, "clips": scored.rows(split)}
        statistics = [scorer.statistics(run.captions("test")) for run in runs.values()]
        tested[variant] = Tested(scorer, np.stack(statistics))
        references |= scored.manifest.references(split)
        changed |= scored.changed
        notices += [f"“{variant}”: {each}" for each in scored.notices]
        teachers += [scored.teacher] if scored.teacher else []

    groups, unfinished = [], [row.variant for row in table.rows if row.variant not in finished]
    for number, group in enumerate(comparable(tested, table.baseline)):
        for variant in group:
            sides[variant]["group"] = number
        if is_current:
            groups.append(_describe_group(group, table, [] if number else unfinished, "test" in changed))
    first = list(sides).index(table.baseline) if table.baseline in sides else 0
    return {
        "notices": notices,
        "teachers": list(dict.fromkeys(teachers)),
        "baseline": table.baseline,
        "groups": groups,
        "compared": (first, len(sides) - 1 if first < len(sides) - 1 else 0),
        "data": {"sides": list(sides.values()), "references": list(references.items()), "views": []},
    }


def _is_of(row: Row, runs: Collection[Run]) -> bool:
    """Whether the row sums up these runs. A rerun lists its runs first, and writes its table last."""
    scores = [run.scores()["test"] for run in runs]
    return len(runs) == row.finished and all(
        math.isclose(spread.mean, fmean(each[name] for each in scores), abs_tol=1e-6)
        for name, spread in row.figures.items()
        if all(each.get(name) is not None for each in scores)
    )


def _describe_group(
    group: Mapping[str, Tested], whole: Table, unfinished: Sequence[str], changed: bool
) -> Mapping[str, Any]:
    """A table without a verdict gets one, unless the references have `changed` since its scores."""
    scorer = next(iter(group.values())).scorer
    rows = [row for row in whole.rows if row.variant in group or row.variant in unfinished]
    table = Table(rows, whole.baseline, scorer.main_metric)
    saved = next((it for it in whole.verdicts if it.subject[1:-1] in group), "")
    # Away from the baseline's group, the column of gains is empty.
    columns = [column for column in zip(*table.cells(), strict=True) if set(column[1:]) != {"n/a"}]
    return {
        "title": f"{table.metric} ({', '.join(map(str, scorer.config.model_dump().values()))})",
        "verdict": str(saved or ("" if changed else judge(group, whole.baseline))),
        "cells": list(zip(*columns, strict=True)),
        "notes": table.notes(),
        "charts": _charts(table),
    }


def _charts(table: Table) -> dict[str, str]:
    spreads = {row.variant: it for row in table.rows if (it := row.figures.get(table.metric))}
    scores = {name: (mean, mean - (by or 0), mean + (by or 0)) for name, (mean, by) in spreads.items()}
    gains: Any = {row.variant: row.difference for row in table.rows if row.difference}
    titled = {
        f"Test {table.metric}, ± the deviation over seeds": scores,
        f"Gain in {table.metric} over the baseline, with its 95% interval": gains,
    }
    return {title: charts.error_bars(title, bars, bars is gains) for title, bars in titled.items() if bars}
