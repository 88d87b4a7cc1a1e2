"""From finished runs to a table, with a row for each variant and a verdict on the leader."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

import numpy as np

from lfan.metrics.scorer import Scorer
from lfan.metrics.verdict import Verdict, paired_test
from lfan.sweeps.table import Gain, Row, Spread, Table

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Tested:
    """One variant's finished runs on the test split."""

    scorer: Scorer
    statistics: np.ndarray  # [seeds, videos, k]

    @property
    def score(self) -> float:
        return fmean(map(self.scorer.from_statistics, self.statistics.sum(axis=1)))


@dataclass(frozen=True)
class Outcome:
    """What the table needs of one finished run."""

    figures: Mapping[str, Any]  # by column
    parameters: int
    seconds: float
    scorer: Scorer
    statistics: np.ndarray  # the scorer's, on test
    cost: tuple[float, float] | None  # FLOPs and milliseconds


def summarise(outcomes: Mapping[str, Sequence[Outcome]], baseline: str, metric: str, seeds: int) -> Table:
    tested = {
        variant: Tested(runs[0].scorer, np.stack([run.statistics for run in runs]))
        for variant, runs in outcomes.items()
        if runs
    }
    groups, gains = comparable(tested, baseline), {}
    if base := tested.get(baseline):
        for variant in groups[0].keys() - {baseline}:
            found = paired_test(base.statistics, tested[variant].statistics, base.scorer.from_statistics)
            gains[variant] = Gain(found.gain, found.low, found.high)
    for variant in (variant for group in groups[1:] for variant in group):
        log.warning("%r has other test videos or another scorer, so it has no gain.", variant)
    rows = [_row(variant, runs, seeds, gains.get(variant)) for variant, runs in outcomes.items()]
    return Table(rows, baseline, metric, [judge(group, baseline) for group in groups])


def comparable(tested: Mapping[str, Tested], baseline: str) -> list[dict[str, Tested]]:
    """Variants that share a scorer and test clips. The baseline's group comes first."""
    groups: list[tuple[Scorer, dict[str, Tested]]] = []
    for variant, own in tested.items():
        if not (group := next((it for scorer, it in groups if scorer.same_test_as(own.scorer)), {})):
            groups.append((own.scorer, group))
        group[variant] = own
    return sorted((group for _, group in groups), key=lambda group: baseline not in group)


def judge(group: Mapping[str, Tested], baseline: str) -> Verdict:
    """The leader of a comparable group, against the next best and the baseline."""
    leader, *rest = sorted(group, key=lambda variant: -group[variant].score)
    rivals = {
        f"the {'baseline' if variant == baseline else 'next best'} “{variant}”": group[variant].statistics
        for variant in rest
        if variant in (rest[0], baseline)
    }
    return Verdict.of(f"“{leader}”", group[leader].statistics, rivals, group[leader].scorer, "test clips")


def _row(variant: str, runs: Sequence[Outcome], seeds: int, gain: Gain | None) -> Row:
    if not runs:
        return Row(variant, 0, seeds, {})
    figures = {}
    for name in runs[0].figures:
        values: list[Any] = [run.figures.get(name) for run in runs]
        if all(isinstance(value, int | float) for value in values):
            figures[name] = Spread(fmean(values), stdev(values) if len(values) > 1 else None)
    minutes = fmean(run.seconds for run in runs) / 60
    costs = [run.cost for run in runs if run.cost]
    flops, milliseconds = map(fmean, zip(*costs, strict=True)) if costs else (None, None)
    return Row(variant, len(runs), seeds, figures, runs[0].parameters, minutes, gain, flops, milliseconds)
