"""Whether a caption tells its clip from the others. CIDEr alone rewards the sentence that is safe for all."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count

import numpy as np
from scipy import sparse
from snowballstemmer.english_stemmer import EnglishStemmer

from lfan.text.stop_words import STOP_WORDS

NAME = "identified"
CAPTIONS_AT_ONCE = 256


def identified(captions: Sequence[str], references: Sequence[Sequence[str]]) -> np.ndarray:
    """For each clip, 100 if its own pooled references are the nearest to its caption, and else 0.

    Nearness is the TF-IDF cosine of word stems, without stop words. Clips that tie share the 100.
    The texts are already tokenized.
    """
    stem, ids = cache(EnglishStemmer().stemWord), defaultdict[str, int](count().__next__)

    def counts(texts: Iterable[str]) -> Counter[int]:
        return Counter(ids[stem(word)] for text in texts for word in text.split() if word not in STOP_WORDS)

    pooled, said = [counts(texts) for texts in references], [counts([text]) for text in captions]
    clips, queries = _matrix(pooled, len(ids)), _matrix(said, len(ids))
    rarity = np.log(len(references) / np.bincount(clips.indices, minlength=len(ids)).clip(min=1))
    clips, queries = (sparse.csr_array(each * rarity) for each in (clips, queries))
    lengths = np.sqrt((clips**2).sum(axis=1)).clip(min=1e-12)
    by_word, shares = sparse.csr_array(clips.T), []
    for first in range(0, len(captions), CAPTIONS_AT_ONCE):
        cosines = ((queries[first : first + CAPTIONS_AT_ONCE] @ by_word).toarray() / lengths).round(9)
        nearest = (cosines == cosines.max(axis=1, keepdims=True)) & (cosines > 0)
        shares.append(nearest.diagonal(first) / nearest.sum(axis=1).clip(min=1))
    return 100 * np.concatenate(shares)


def _matrix(rows: Sequence[Counter[int]], width: int) -> sparse.csr_array:
    values = np.array([times for row in rows for times in row.values()], float)
    columns = np.array([word for row in rows for word in row], int)
    return sparse.csr_array((values, columns, np.cumsum([0, *map(len, rows)])), (len(rows), width))
