"""Translation scores from sacreBLEU, on text as it is."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from itertools import chain
from typing import Literal

import numpy as np
from sacrebleu.metrics import BLEU

from lfan.data.ids import nfc
from lfan.metrics.rouge import rouge_l
from lfan.metrics.scorer import Breakdown, Scorer, Scores, in_blocks, mean_breakdown
from lfan.metrics.scripts import lack_spaces

ORDERS = 4

log = logging.getLogger(__name__)


class SacreBleuScorer(Scorer):
    """BLEU with sacreBLEU's defaults and its signature, and COCO's ROUGE-L on the same tokens."""

    class Config(Scorer.Config):
        tokenize: Literal["13a", "zh", "char", "intl", "none"] = "13a"

    main_metric = "BLEU-4"

    def __init__(self, references: Mapping[str, Sequence[str]], config: Config) -> None:
        super().__init__({video: list(map(nfc, texts)) for video, texts in references.items()}, config)
        if config.tokenize not in ("zh", "char") and lack_spaces(chain.from_iterable(references.values())):
            log.warning(
                "The references have no spaces between words, so whole phrases count as one word. "
                "Use --tokenize char or zh; in an experiment, scoring.tokenize."
            )

    @classmethod
    def describe(cls, config: Config) -> dict[str, str]:
        return {"scorer": f"sacrebleu {version('sacrebleu')}", "tokenizer": config.tokenize}

    def statistics(self, predictions: Mapping[str, str]) -> np.ndarray:
        """[videos, 10]: the matched and the predicted 1- to 4-grams, the length, and the reference's."""
        # `effective_order` only silences a warning about sentence scores. The counts don't depend on it.
        bleu, videos = BLEU(tokenize=self.config.tokenize, effective_order=True), list(self.references)
        scores = (
            bleu.sentence_score(nfc(predictions[video]), self.references[video])
            for block in in_blocks(len(videos), "BLEU")
            for video in videos[block]
        )
        return np.array([[*each.counts, *each.totals, each.sys_len, each.ref_len] for each in scores])

    def from_statistics(self, totals: np.ndarray, order: int = ORDERS) -> float:
        *grams, length, reference_length = totals.tolist()
        matched, predicted = grams[:order], grams[ORDERS:][:order]
        return BLEU.compute_bleu(
            matched, predicted, length, reference_length, "exp", max_ngram_order=order
        ).score

    def from_one_video(self, row: np.ndarray) -> float:
        """Sentence BLEU. It counts only the orders that the caption has, or three tokens would score 0."""
        *grams, length, reference_length = row.tolist()
        matched, predicted = grams[:ORDERS], grams[ORDERS:]
        return BLEU.compute_bleu(
            matched, predicted, length, reference_length, "exp", effective_order=True
        ).score

    def breakdowns(self, predictions: Mapping[str, str]) -> dict[str, Breakdown]:
        rows, split = self.statistics(predictions), BLEU(tokenize=self.config.tokenize).tokenizer
        rouge = [
            rouge_l(split(nfc(predictions[video])), map(split, texts))
            for video, texts in self.references.items()
        ]
        bleu = {f"BLEU-{n}": (rows, partial(self.from_statistics, order=n)) for n in range(1, ORDERS + 1)}
        return {**bleu, "ROUGE-L": mean_breakdown(rouge)}

    def all_scores(self, predictions: Mapping[str, str], with_meteor: bool = True) -> Scores:
        bleu, sizes = BLEU(tokenize=self.config.tokenize), set(map(len, self.references.values()))
        bleu.num_refs = sizes.pop() if len(sizes) == 1 else -1  # -1 is sacreBLEU's mark for "it varies"
        return super().all_scores(predictions) | {"signature": str(bleu.get_signature())}
