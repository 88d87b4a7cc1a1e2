"""The COCO caption scores, times 100. The tests hold them equal to pycocoevalcap's, which is far slower."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from importlib.metadata import version
from itertools import chain, count

import numpy as np

from lfan.data.ids import nfc
from lfan.metrics import identification
from lfan.metrics.cider import ORDERS, Cider, Rarity, Tokens
from lfan.metrics.meteor import meteor
from lfan.metrics.overlap import bleu_counts, bleu_from_counts, rouge_l
from lfan.metrics.ptb import tokenize
from lfan.metrics.scorer import Breakdown, Scorer, Scores, in_blocks, in_turn, mean_breakdown
from lfan.metrics.scripts import lack_spaces, spaced
from lfan.runtime.errors import LfanError

log = logging.getLogger(__name__)


class CocoScorer(Scorer):
    main_metric = "CIDEr"
    can_count_characters = True

    def __init__(self, references: Mapping[str, Sequence[str]], config: Scorer.Config) -> None:
        self.by_character = lack_spaces(chain.from_iterable(references.values()))
        videos = in_turn(list(references), "Tokenizing")
        tokenized = {video: [self._tokenize(text) for text in references[video]] for video in videos}
        super().__init__(tokenized, config)
        if not any(text for texts in tokenized.values() for text in texts):
            raise LfanError("The reference captions hold no words, so nothing can be scored against them.")
        if len(references) == 1:
            log.warning("CIDEr weighs words by their rarity across videos, so for one video it is always 0.")
        self._word_ids: dict[str, int] = defaultdict(count().__next__)
        self._documents = [[self._encode(text) for text in texts] for texts in tokenized.values()]

    @classmethod
    def describe(cls, config: Scorer.Config) -> dict[str, str]:
        return {
            "scorer": f"lfan {version('lfan')}, with the METEOR of pycocoevalcap {version('pycocoevalcap')}",
            "tokenizer": f"lfan ptb {version('lfan')}",
        }

    def statistics(self, predictions: Mapping[str, str]) -> np.ndarray:
        """Each video's CIDEr, and a count of one. Word rarities are those of all the references."""
        return self._overlaps(predictions)[self.main_metric][0]

    def breakdowns(self, predictions: Mapping[str, str]) -> dict[str, Breakdown]:
        """Of every metric but METEOR, whose program gives only the final score."""
        found = identification.identified(self._tokenized(predictions), list(self.references.values()))
        return self._overlaps(predictions) | {identification.NAME: mean_breakdown(found)}

    def _overlaps(self, predictions: Mapping[str, str]) -> dict[str, Breakdown]:
        texts, references, rarity = self._tokenized(predictions), list(self.references.values()), self._rarity
        counts, rouge, cider = [], list[float](), list[float]()
        for block in in_blocks(len(texts), "Scoring"):
            sentences, documents = list(map(self._encode, texts[block])), self._documents[block]
            prepared = Cider(documents, rarity)
            cider.extend(100 * prepared.scores(sentences, range(len(sentences))))
            counts.append(bleu_counts(prepared.matches(sentences), sentences, documents))
            rouge.extend(map(rouge_l, texts[block], references[block]))
        rows = np.concatenate(counts)
        bleu = {f"BLEU-{n}": (rows, partial(bleu_from_counts, order=n)) for n in range(1, ORDERS + 1)}
        return {**bleu, "ROUGE-L": mean_breakdown(rouge), self.main_metric: mean_breakdown(cider)}

    def all_scores(self, predictions: Mapping[str, str], with_meteor: bool = True) -> Scores:
        """METEOR is None when it is not wanted, or when Java is missing or fails."""
        if self.by_character:
            log.info("The text has no spaces between words, so the COCO scores count characters.")
        scores = list(super().all_scores(predictions).items())
        scores.insert(ORDERS, ("METEOR", self._meteor(predictions) if with_meteor else None))
        return dict(scores)

    @cached_property
    def _rarity(self) -> Rarity:
        return Rarity.of(self._documents)

    def _tokenize(self, text: str) -> str:
        return tokenize(nfc(spaced(text) if self.by_character else text))

    def _tokenized(self, predictions: Mapping[str, str]) -> list[str]:
        return [self._tokenize(predictions[video]) for video in self.references]

    def _encode(self, text: str) -> Tokens:
        return tuple(map(self._word_ids.__getitem__, text.split()))

    def _meteor(self, predictions: Mapping[str, str]) -> float | None:
        try:
            return 100 * meteor(self._tokenized(predictions), list(self.references.values()))
        except LfanError as error:
            log.warning("METEOR is unavailable. %s", error)
            return None
