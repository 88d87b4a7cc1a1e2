"""A paired test between two sets of predictions for the same videos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lfan.metrics import SCORERS, verdict
from lfan.metrics.scorer import Breakdown
from lfan.metrics.scoring import Predictions, Reading, scorer_config
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import Paths


@dataclass(frozen=True)
class Comparison:
    metrics: dict[str, verdict.Difference]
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
    gains = {name: verdict.paired_test(of_a[name][0], *of_b[name]) for name in of_a}
    return Comparison(gains, judge.main_metric, len(first), len(clips))


def paired_test(a: Breakdown, b: Breakdown) -> verdict.Difference:
    return verdict.paired_test(a[0], *b)
