"""From finished runs to a row for each variant."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any, NamedTuple

import numpy as np

from lfan.metrics.scorer import Scorer
from lfan.sweeps.bootstrap import paired_interval

log = logging.getLogger(__name__)


class Spread(NamedTuple):
    mean: float
    deviation: float | None  # the sample standard deviation over seeds; None for one seed


class Difference(NamedTuple):
    mean: float
    low: float
    high: float


class Cost(NamedTuple):
    """Of one caption."""

    flops: float  # in matrix products and convolutions
    milliseconds: float


@dataclass(frozen=True)
class Outcome:
    """What the table needs of one finished run."""

    figures: Mapping[str, Any]  # by column
    parameters: int
    seconds: float
    scorer: Scorer
    statistics: np.ndarray  # the scorer's, on test
    cost: Cost | None


@dataclass(frozen=True)
class Row:
    variant: str
    finished: int
    planned: int
    figures: dict[str, Spread]
    parameters: int | None = None
    minutes: float | None = None  # of training, for one seed
    difference: Difference | None = None  # in the main metric on test, against the baseline
    flops: float | None = None  # for one caption
    milliseconds: float | None = None


def summarise(outcomes: Mapping[str, Sequence[Outcome]], baseline: str, seeds: int) -> list[Row]:
    rows = []
    for variant, runs in outcomes.items():
        if not runs:
            rows.append(Row(variant, 0, seeds, {}))
            continue
        columns = {name: [run.figures.get(name) for run in runs] for name in runs[0].figures}
        figures = {name: _spread(values) for name, values in columns.items() if _all_numbers(values)}
        difference = _difference(variant, runs, outcomes[baseline]) if variant != baseline else None
        minutes = fmean(run.seconds for run in runs) / 60
        cost = map(fmean, zip(*(run.cost for run in runs if run.cost), strict=True))
        rows.append(Row(variant, len(runs), seeds, figures, runs[0].parameters, minutes, difference, *cost))
    return rows


def _all_numbers(values: Sequence[Any]) -> bool:
    return all(isinstance(value, int | float) for value in values)


def _spread(values: Sequence[Any]) -> Spread:
    return Spread(fmean(values), stdev(values) if len(values) > 1 else None)


def _difference(variant: str, runs: Sequence[Outcome], baseline: Sequence[Outcome]) -> Difference | None:
    if not baseline:
        return None
    scorer = baseline[0].scorer
    if not scorer.same_test_as(runs[0].scorer):
        log.warning(
            "%r has other test videos or another scorer than the baseline, so they aren't compared.", variant
        )
        return None
    ours, theirs = (np.stack([run.statistics for run in side]) for side in (runs, baseline))
    return paired_difference(ours, theirs, scorer)


def paired_difference(ours: np.ndarray, theirs: np.ndarray, scorer: Scorer) -> Difference:
    """From two variants' statistics [seeds, videos, k]."""
    means = [fmean(map(scorer.from_statistics, side.sum(axis=1))) for side in (ours, theirs)]
    return Difference(means[0] - means[1], *paired_interval(ours, theirs, scorer.from_statistics))
