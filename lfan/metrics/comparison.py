"""A paired test between two sets of predictions for the same videos."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from lfan.metrics import verdict
from lfan.metrics.pairing import Predictions, Reading, References
from lfan.metrics.scoring import scorer_config, scorer_for
from lfan.metrics.verdict import Difference, Verdict
from lfan.runtime.errors import LfanError, some_of


@dataclass(frozen=True)
class Comparison:
    metrics: dict[str, Difference]
    main_metric: str
    scored_videos: int
    total_videos: int  # that have references
    verdict: Verdict  # on the side that leads in the main metric


def compare(
    a: Predictions,
    b: Predictions,
    references: References,
    *,
    scorer: str | Mapping[str, Any] | None = None,
    tokenize: str | None = None,
    **options: Any,
) -> Comparison:
    """Whether `b` scores differently from `a` by more than the choice of videos explains.

    Both must caption the same videos. The options are those of `score`, without `meteor`.
    """
    config, reading = scorer_config(scorer, tokenize=tokenize), Reading(**options)
    clips = reading.references(references)
    first, second = reading.predictions(a, clips), reading.predictions(b, clips)
    if unpaired := sorted(first.keys() ^ second.keys()):
        raise LfanError(
            f"A paired test needs the same videos on both sides, and {len(unpaired)} are on one only: "
            f"{some_of(unpaired)}. Caption them, or take them out."
        )
    if len(first) < 2:
        raise LfanError("A paired test needs two videos or more.")
    judge = scorer_for(config, clips, first, second)
    of_a, of_b, metric = judge.breakdowns(first), judge.breakdowns(second), judge.main_metric
    gains = {name: verdict.paired_test(of_a[name][0], *of_b[name]) for name in of_a}
    leader, rival, lead = ("B", "A", gains[metric]) if gains[metric].gain >= 0 else ("A", "B", -gains[metric])
    counted = "videos" if len(first) == len(clips) else f"of {len(clips)} videos"
    said = Verdict(leader, metric, lead.b, len(first), counted, {rival: lead})
    return Comparison(gains, metric, len(first), len(clips), said)
