"""What each entry of a caption corpus says, without its captions: a sparse TF-IDF vector."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np

from lfan.io.tensors import reading_arrays
from lfan.metrics.cider import Grams, Rarity, Tokens, combine, count_grams, join, owners_of, weigh

PROFILES = "profiles.safetensors"
ORDERS = 2  # words and pairs: longer runs would rank no better, and would let a caption be read back


@dataclass(frozen=True)
class Profiles:
    """The mean of an entry's captions' unit vectors, kept for the grams that two or more of them share."""

    keys: np.ndarray = field(
        default_factory=lambda: np.empty(0, np.uint64)
    )  # sorted hashes of gram and entry
    weights: np.ndarray = field(default_factory=lambda: np.empty(0, np.float16))

    def __post_init__(self) -> None:
        if self.keys.ndim != 1 or self.keys.shape != self.weights.shape:
            raise ValueError("the profiles' keys and weights do not pair up")

    @classmethod
    def of(
        cls, entries: Sequence[Sequence[Tokens]], rarity: Rarity, first: int = 0, shared_only: bool = True
    ) -> Self:
        """The entries are numbered from `first`. Without `shared_only`, every gram is kept."""
        grams, weights = _unit_vectors(list(chain(*entries)), rarity)
        owners = owners_of(entries)
        of_gram = owners[grams.sentences]
        keys, places, users = np.unique(
            combine(grams.hashes, first + of_gram), return_inverse=True, return_counts=True
        )
        means = np.bincount(places, weights / np.bincount(owners)[of_gram], len(keys))
        kept = users > int(shared_only)
        return cls(keys[kept], means[kept].astype(np.float16))

    @classmethod
    def read(cls, folder: Path) -> Self:
        with reading_arrays(folder / PROFILES) as table:
            return cls(table["keys"], table["weights"])

    def above(self, least: float) -> Self:
        return type(self)(self.keys[self.weights >= least], self.weights[self.weights >= least])

    def joined(self, other: Self) -> Self:
        keys, weights = np.r_[self.keys, other.keys], np.r_[self.weights, other.weights]
        order = keys.argsort(kind="stable")
        return type(self)(keys[order], weights[order])

    def scores(self, sentences: Sequence[Tokens], entries: Sequence[int], rarity: Rarity) -> np.ndarray:
        """Each sentence's mean cosine with those entries' captions, over both orders: from 0 to 1."""
        grams, weights = _unit_vectors(sentences, rarity)
        asked, found = join(combine(grams.hashes[:, None], np.asarray(entries)).ravel(), self.keys)
        rows = asked // len(entries)
        products = np.bincount(grams.sentences[rows], weights[rows] * self.weights[found], len(sentences))
        return (products / (ORDERS * len(entries))).round(9)  # so that the order of a sum cannot decide a tie


def _unit_vectors(sentences: Sequence[Tokens], rarity: Rarity) -> tuple[Grams, np.ndarray]:
    """A repeated gram lengthens the vector but counts once, so repeating never pays."""
    grams = count_grams(sentences, ORDERS)
    weights, norms = weigh(grams, rarity)
    return grams, weights / grams.counts / norms
