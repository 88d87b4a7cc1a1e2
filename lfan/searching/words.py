"""How much of a query's wording each caption has. C counts captions."""

import math
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache

import numpy as np
import regex
from snowballstemmer.english_stemmer import EnglishStemmer

from lfan.inference.keywords import EMPTY_WORDS
from lfan.text.splitting import UNSPACED

_WORD = regex.compile(rf"{UNSPACED}|(?:(?!{UNSPACED})[\p{{L}}\p{{M}}\p{{N}}])+")
_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{Mn}+")


class WordIndex:
    def __init__(self, texts: Iterable[Mapping[str, float]]) -> None:
        """Each text is given as its `stems`, with a weight for each."""
        self._count = 0
        self._holders: dict[str, array[int]] = defaultdict(lambda: array("i"))
        self._weights: dict[str, array[float]] = defaultdict(lambda: array("f"))
        for text in texts:
            for stem, weight in text.items():
                self._holders[stem].append(self._count)
                self._weights[stem].append(weight)
            self._count += 1

    def scores(self, query: str) -> np.ndarray:
        """[C]: the mean weight of the query's words in each text. Rare words count for more, as in BM25."""
        found, total = np.zeros(self._count, np.float32), 0.0
        for stem in sorted(stems(query)):
            holders = np.asarray(self._holders.get(stem, ()), int)
            total += (rarity := math.log((self._count + 1) / (len(holders) + 0.5)))
            found[holders] += rarity * np.asarray(self._weights.get(stem, ()))
        return found / (total or 1)


def stems(text: str) -> set[str]:
    """Of its telling words, without case or accents."""
    plain = text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return {_stem(word) for word in _WORD.findall(plain.casefold()) if word not in EMPTY_WORDS}


@lru_cache(2**16)
def _stem(word: str) -> str:
    return EnglishStemmer().stemWord(word)  # threads cannot share a stemmer
