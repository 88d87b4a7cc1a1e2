"""A paired test between two sets of predictions for the same videos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from lfan.metrics import SCORERS
from lfan.metrics.intervals import SAMPLES
from lfan.metrics.scorer import Breakdown
from lfan.metrics.scoring import Predictions, Reading, scorer_config
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import Paths


@dataclass(frozen=True)
class Gain:
    """One metric: each side's score, b − a with its 95% interval, and the two-sided p-value."""

    a: float
    b: float
    gain: float
    low: float
    high: float
    p: float


@dataclass(frozen=True)
class Comparison:
    metrics: dict[str, Gain]
    main_metric: str
    scored_videos: int
    total_videos: int  # that have references


def compare(
    a: Predictions,
    b: Predictions,
    references: Paths | Mapping[Any, str | Sequence[str]],
    *,
    lines: bool = False,
    reference_lines: bool = False,
    scorer: str | Mapping[str, Any] | None = None,
    sacrebleu: bool = False,
    tokenize: str | None = None,
    id_prefix: str = "",
    id_map: str | Path | None = None,
    caption_field: str | None = None,
    encoding: str = "utf-8",
) -> Comparison:
    """Whether `b` scores differently from `a` by more than the choice of videos explains.

    Both must caption the same videos. The options are those of `score`.
    """
    config = scorer_config(scorer, sacrebleu, tokenize)
    reading = Reading(lines, reference_lines, id_prefix, id_map, caption_field, encoding)
    clips = reading.references(references)
    first, second = reading.predictions(a, clips), reading.predictions(b, clips)
    if unpaired := sorted(first.keys() ^ second.keys()):
        raise LfanError(
            f"A paired test needs the same videos on both sides, and {len(unpaired)} are on one only: "
            f"{some_of(unpaired)}. Caption them, or take them out."
        )
    if len(first) < 2:
        raise LfanError("A paired test needs two videos or more.")
    judge = SCORERS[config.type](
        {each.video_id: each.captions for each in clips if each.video_id in first}, config
    )
    of_a, of_b = judge.breakdowns(first), judge.breakdowns(second)
    gains = {name: paired_test(of_a[name], of_b[name]) for name in of_a}
    return Comparison(gains, judge.main_metric, len(first), len(clips))


def paired_test(a: Breakdown, b: Breakdown) -> Gain:
    """The interval is a paired bootstrap's. The p-value is from swapping the sides of random videos."""
    (rows_a, score), (rows_b, _) = a, b
    total_a, total_b, apart = rows_a.sum(axis=0), rows_b.sum(axis=0), rows_b - rows_a
    chance, videos, gain = np.random.default_rng(0), len(apart), float(score(total_b) - score(total_a))
    resampled, as_large = [], 0
    for _ in range(SAMPLES):
        counts = np.bincount(chance.integers(videos, size=videos), minlength=videos)
        resampled.append(score(counts @ rows_b) - score(counts @ rows_a))
        swapped = chance.integers(2, size=videos) @ apart
        as_large += abs(score(total_b - swapped) - score(total_a + swapped)) >= abs(gain) - 1e-9
    low, high = map(float, np.percentile(resampled, [2.5, 97.5]))
    return Gain(
        float(score(total_a)), float(score(total_b)), gain, low, high, float(as_large + 1) / (SAMPLES + 1)
    )
