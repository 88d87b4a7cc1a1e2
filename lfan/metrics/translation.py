"""Translation scores from sacreBLEU, on text as it is."""

from collections.abc import Mapping, Sequence
from functools import partial
from importlib.metadata import version
from itertools import chain
from typing import Literal

import numpy as np
from sacrebleu.metrics import BLEU

from lfan.data.ids import nfc
from lfan.metrics.cider import ORDERS
from lfan.metrics.overlap import rouge_l
from lfan.metrics.scorer import Breakdown, Scorer, Scores, in_turn, mean_breakdown
from lfan.metrics.scripts import is_chinese, lack_spaces


class SacreBleuScorer(Scorer):
    """BLEU with sacreBLEU's defaults and its signature, and COCO's ROUGE-L on the same tokens."""

    class Config(Scorer.Config):
        tokenize: Literal["auto", "13a", "zh", "char", "intl", "none"] = "auto"

    main_metric = "BLEU-4"
    can_count_characters = True

    def __init__(self, references: Mapping[str, Sequence[str]], config: Config) -> None:
        """`self.config` names the tokenizer that runs, which `auto` chooses from the references."""
        if config.tokenize == "auto":
            texts = list(chain.from_iterable(references.values()))
            chosen = "13a" if not lack_spaces(texts) else "zh" if is_chinese("".join(texts)) else "char"
            config = config.model_copy(update={"tokenize": chosen})
        super().__init__({video: list(map(nfc, texts)) for video, texts in references.items()}, config)

    @classmethod
    def describe(cls, config: Config) -> dict[str, str]:
        return {"scorer": f"sacrebleu {version('sacrebleu')}", "tokenizer": config.tokenize}

    def statistics(self, predictions: Mapping[str, str]) -> np.ndarray:
        """[videos, 10]: the matched and the predicted 1- to 4-grams, the length, and the reference's."""
        # `effective_order` only silences a warning about sentence scores. The counts don't depend on it.
        bleu = BLEU(tokenize=self.config.tokenize, effective_order=True)
        videos = in_turn(list(self.references), "BLEU")
        scores = (bleu.sentence_score(nfc(predictions[video]), self.references[video]) for video in videos)
        return np.array([[*each.counts, *each.totals, each.sys_len, each.ref_len] for each in scores])

    def from_statistics(self, totals: np.ndarray, order: int = ORDERS, sentence: bool = False) -> float:
        *grams, length, reference_length = totals.tolist()
        counts = grams[:order], grams[ORDERS:][:order], length, reference_length
        return BLEU.compute_bleu(*counts, "exp", effective_order=sentence, max_ngram_order=order).score

    def from_one_video(self, row: np.ndarray) -> float:
        """Sentence BLEU. It counts only the orders that the caption has, or three tokens would score 0."""
        return self.from_statistics(row, sentence=True)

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
