"""For tasks that have one right answer: the percentage of captions that equal a reference."""

from collections.abc import Sequence

from lfan.data.ids import nfc
from lfan.metrics.scorer import Scorer
from lfan.metrics.scripts import unspaced


class ExactScorer(Scorer):
    """Case and spacing don't count."""

    main_metric = "Exact"

    def score_video(self, prediction: str, references: Sequence[str]) -> float:
        own, *others = (unspaced(nfc(text)).casefold().split() for text in (prediction, *references))
        return 100.0 * (own in others)
