"""For tasks that have one right answer: the percentage of captions that equal a reference."""

from collections.abc import Sequence

from lfan.metrics.scorer import Scorer


class ExactScorer(Scorer):
    """Case and spacing don't count."""

    main_metric = "Exact"

    def score_video(self, prediction: str, references: Sequence[str]) -> float:
        return 100.0 * any(prediction.casefold().split() == each.casefold().split() for each in references)
