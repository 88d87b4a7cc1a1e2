"""The COCO caption scores, times 100."""

import logging
from collections.abc import Mapping, Sequence
from importlib.metadata import version

import numpy as np
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge

from lfan.config.schema import PartConfig
from lfan.metrics.meteor import meteor
from lfan.metrics.ptb import tokenize
from lfan.metrics.scorer import Scorer, Scores
from lfan.runtime.errors import LfanError

log = logging.getLogger(__name__)


class CocoScorer(Scorer):
    class Config(PartConfig):
        pass

    main_metric = "CIDEr"

    def __init__(self, references: Mapping[str, Sequence[str]], config: Config) -> None:
        self.references = {video: [tokenize(text) for text in texts] for video, texts in references.items()}
        if not any(text for texts in self.references.values() for text in texts):
            raise LfanError("The reference captions hold no words, so nothing can be scored against them.")
        if len(references) == 1:
            log.warning("CIDEr weighs words by their rarity across videos, so for one video it is always 0.")

    @staticmethod
    def describe(config: Config) -> dict[str, str]:
        return {
            "scorer": f"pycocoevalcap {version('pycocoevalcap')}",
            "tokenizer": f"lfan ptb {version('lfan')}",
        }

    def statistics(self, predictions: Mapping[str, str]) -> np.ndarray:
        """Each video's CIDEr, and a count of one. Word rarities are those of all the references."""
        _, scores = Cider().compute_score(self.references, self._tokenized(predictions))
        return np.stack([scores, np.ones_like(scores)], axis=1)

    def from_statistics(self, totals: np.ndarray) -> float:
        return float(100 * totals[0] / totals[1])

    def all_scores(self, predictions: Mapping[str, str], with_meteor: bool = True) -> Scores:
        """METEOR is None when it is not wanted, or when Java is missing or fails."""
        candidates = self._tokenized(predictions)
        bleu, _ = Bleu(4).compute_score(self.references, candidates, verbose=0)
        return {
            **{f"BLEU-{order}": 100 * float(score) for order, score in enumerate(bleu, start=1)},
            "METEOR": self._meteor(candidates) if with_meteor else None,
            "ROUGE-L": 100 * float(Rouge().compute_score(self.references, candidates)[0]),
            "CIDEr": self.main_score(predictions),
        }

    def _tokenized(self, predictions: Mapping[str, str]) -> dict[str, list[str]]:
        return {video: [tokenize(predictions[video])] for video in self.references}

    def _meteor(self, candidates: Mapping[str, list[str]]) -> float | None:
        try:
            return 100 * meteor([text for (text,) in candidates.values()], list(self.references.values()))
        except LfanError as error:
            log.warning("METEOR is unavailable. %s", error)
            return None
