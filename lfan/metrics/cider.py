"""CIDEr-D on token ids, with references prepared once: fast enough for a reward and for consensus."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from lfan.metrics.scorer import in_blocks

ORDERS = 4
LENGTH_DEVIATION = 6.0
_MIX = np.uint64(0x9E3779B97F4A7C15)

Tokens = Sequence[int]


class Grams(NamedTuple):
    """One row for each distinct n-gram of each sentence."""

    sentences: np.ndarray
    orders: np.ndarray  # n - 1
    hashes: np.ndarray
    counts: np.ndarray


@dataclass(frozen=True)
class Rarity:
    """Inverse document frequencies. A document is one video's captions.

    An n-gram that only one video has is left out, because it weighs the same as an unseen one.
    """

    hashes: np.ndarray  # sorted
    videos_with: np.ndarray
    videos: int

    @classmethod
    def of(cls, documents: Sequence[Sequence[Tokens]], longest: int = ORDERS) -> Self:
        blocks = [np.empty(0, np.uint64)]  # each video's distinct grams
        for block in in_blocks(len(documents), "Counting n-grams"):
            grams = count_grams(list(chain(*documents[block])), longest)
            owners = owners_of(documents[block])[grams.sentences]
            blocks.append(grams.hashes[_distinct(combine(grams.hashes, owners))[0]])
        seen = np.concatenate(blocks)
        blocks.clear()
        seen.sort()
        hashes, repeats = np.unique(seen[1:][seen[1:] == seen[:-1]], return_counts=True)
        return cls(hashes, repeats.astype(np.int32) + 1, len(documents))

    def __call__(self, hashes: np.ndarray) -> np.ndarray:
        videos_with, order = np.ones(len(hashes)), hashes.argsort()  # searches in order are faster
        if len(self.hashes):
            rows = self.hashes.searchsorted(hashes[order]).clip(max=len(self.hashes) - 1)
            videos_with[order] = np.where(self.hashes[rows] == hashes[order], self.videos_with[rows], 1)
        return np.log(self.videos / videos_with)


class Cider:
    """`references` holds each video's sentences."""

    def __init__(self, references: Sequence[Sequence[Tokens]], rarity: Rarity) -> None:
        self.rarity = rarity
        sentences = list(chain(*references))
        grams = count_grams(sentences)
        weights, norms = weigh(grams, self.rarity)
        keys = combine(grams.hashes, owners_of(references)[grams.sentences])
        order = keys.argsort()
        self._keys, self._weights, self._norms = keys[order], weights[order], norms[order]
        self._lengths = _lengths(sentences)[grams.sentences[order]]
        self._counts, self._sizes = grams.counts[order].astype(np.int32), _lengths(references)

    def scores(self, sentences: Sequence[Tokens], videos: Sequence[int] | np.ndarray) -> np.ndarray:
        """Each sentence against the references of its video, on the COCO scorer's scale of 0 to 10."""
        grams, videos = count_grams(sentences), np.asarray(videos)
        weights, norms = weigh(grams, self.rarity)
        ours, theirs = join(combine(grams.hashes, videos[grams.sentences]), self._keys)
        # Clipping keeps a repeated word from earning more than the reference has of it.
        shared = np.minimum(weights[ours], self._weights[theirs]) * self._weights[theirs]
        gaps = _lengths(sentences)[grams.sentences[ours]] - self._lengths[theirs]
        gains = shared / (norms[ours] * self._norms[theirs]) * np.exp(-(gaps**2) / (2 * LENGTH_DEVIATION**2))
        return 10 / ORDERS * np.bincount(grams.sentences[ours], gains, len(sentences)) / self._sizes[videos]

    def matches(self, sentences: Sequence[Tokens]) -> np.ndarray:
        """[videos, ORDERS]: BLEU's count of the n-grams of each video's sentence that its references have."""
        grams = count_grams(sentences)
        ours, theirs = join(combine(grams.hashes, grams.sentences), self._keys)
        clipped = np.zeros_like(grams.counts)  # an n-gram counts at most as often as one reference has it
        np.maximum.at(clipped, ours, np.minimum(grams.counts[ours], self._counts[theirs]))
        matched = np.zeros((len(sentences), ORDERS), np.int64)
        np.add.at(matched, (grams.sentences, grams.orders), clipped)
        return matched


def agreement(groups: Sequence[Sequence[Tokens]], rarity: Rarity, voters: int = 0) -> list[np.ndarray]:
    """Each sentence's mean CIDEr-D against the other sentences of its group, for consensus ranking.

    With `voters`, only the last that many sentences of each group serve as references.
    """
    sentences, owners, sizes = list(chain(*groups)), owners_of(groups), _lengths(groups)
    references = [group[-voters:] for group in groups]
    counts = _lengths(references)[owners]
    votes = np.arange(len(sentences)) >= sizes.cumsum()[owners] - counts
    with_all = Cider(references, rarity).scores(sentences, owners) * counts
    with_itself = Cider([[each] for each in sentences], rarity).scores(sentences, np.arange(len(sentences)))
    # Rounded, so that the order of a sum cannot decide a tie.
    means = ((with_all - votes * with_itself) / np.maximum(counts - votes, 1)).round(9)
    return np.split(means, sizes.cumsum()[:-1])


def weigh(grams: Grams, rarity: Rarity) -> tuple[np.ndarray, np.ndarray]:
    """Each gram's TF-IDF weight, and the norm of its sentence's grams of that order."""
    weights, vectors = grams.counts * rarity(grams.hashes), grams.sentences * ORDERS + grams.orders
    norms = np.sqrt(np.bincount(vectors, weights**2))[vectors]
    return weights, np.where(norms > 0, norms, 1)


def count_grams(sentences: Sequence[Tokens], longest: int = ORDERS) -> Grams:
    tokens, owners = np.fromiter(chain(*sentences), np.uint64), owners_of(sentences)
    hashes, by_order = np.ones(len(tokens) + 1, np.uint64), []
    for order in range(longest):
        hashes = combine(hashes[:-1], tokens[order:])
        whole = owners[: len(hashes)] == owners[order:]
        by_order.append((owners[order:][whole], np.full(whole.sum(), order), hashes[whole]))
    owners, orders, hashes = map(np.concatenate, zip(*by_order, strict=True))
    first, counts = _distinct(combine(hashes, owners))
    return Grams(owners[first], orders[first], hashes[first], counts)


def combine(hashes: np.ndarray, numbers: np.ndarray) -> np.ndarray:
    """Mix numbers into 64-bit hashes. Saved models hold the results, so this must never change."""
    mixed = hashes * _MIX
    mixed = ((mixed ^ (mixed >> np.uint64(32))) + numbers.astype(np.uint64)) * _MIX
    return mixed ^ (mixed >> np.uint64(32))


def join(queries: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices (into `queries`, into the sorted `keys`) of every pair of equal values."""
    order = queries.argsort()  # searches in order stay in the processor's cache
    first = keys.searchsorted(queries[order])
    counts = keys.searchsorted(queries[order], side="right") - first
    return order.repeat(counts), np.arange(counts.sum()) + (first - (counts.cumsum() - counts)).repeat(counts)


def _distinct(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A place of each distinct key, and its count. `np.unique` would use a stable sort, which is slower."""
    order = keys.argsort()
    ordered = keys[order]
    starts = np.flatnonzero(np.r_[len(keys) > 0, ordered[1:] != ordered[:-1]])
    return order[starts], np.diff(starts, append=len(keys))


def _lengths(groups: Sequence[Sequence[object]]) -> np.ndarray:
    return np.fromiter(map(len, groups), np.int64, len(groups))


def owners_of(groups: Sequence[Sequence[object]]) -> np.ndarray:
    """For each item of each group, the group's index."""
    return np.repeat(np.arange(len(groups)), _lengths(groups))
