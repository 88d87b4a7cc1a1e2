"""Corpus BLEU and ROUGE-L, as the COCO scorer defines them."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from lfan.metrics.cider import ORDERS, Tokens

# The COCO scorer adds these to each ratio's two sides, so that none is 0 or undefined.
_ABOVE, _BELOW = 1e-15, 1e-9
BETA = 1.2  # how much more ROUGE-L counts recall than precision


def bleu_counts(
    matched: np.ndarray, predictions: Sequence[Tokens], references: Sequence[Sequence[Tokens]]
) -> np.ndarray:
    """[videos, 10]: the matched and the predicted 1- to 4-grams, the length, and the closest reference's."""
    lengths = [len(prediction) for prediction in predictions]
    closest = [
        min((abs(len(reference) - length), len(reference)) for reference in group)[1]
        for length, group in zip(lengths, references, strict=True)
    ]
    predicted = np.maximum(np.array(lengths)[:, None] - np.arange(ORDERS), 0)
    return np.column_stack([matched, predicted, lengths, closest])


def bleu_from_counts(totals: np.ndarray, order: int) -> float:
    """From 0 to 100, for a sum [10] of rows of `bleu_counts`."""
    *grams, length, reference_length = totals.tolist()
    precisions = ((grams[n] + _ABOVE) / (grams[ORDERS + n] + _BELOW) for n in range(order))
    brevity = math.exp(min(0.0, 1 - (reference_length + _BELOW) / (length + _ABOVE)))
    return float(100 * math.prod(precisions) ** (1 / order) * brevity)


def rouge_l(prediction: str, references: Iterable[str]) -> float:
    """From 0 to 100, for texts whose tokens are joined by single spaces.

    The best precision and the best recall may come from different references.
    """
    tokens = prediction.split(" ")
    places: dict[str, int] = {}  # for each token, a bit for each place at which the prediction has it
    for place, token in enumerate(tokens):
        places[token] = places.get(token, 0) | 1 << place
    all_places = (1 << len(tokens)) - 1
    longest, recall = 0, 0.0
    for reference in references:
        # The bit-parallel longest common subsequence. `row` is a row of the usual dynamic programme,
        # with a zero bit wherever the length grows by one.
        row, words = all_places, reference.split(" ")
        for word in words:
            if matches := row & places.get(word, 0):
                row = ((row + matches) | (row - matches)) & all_places
        common = len(tokens) - row.bit_count()
        longest, recall = max(longest, common), max(recall, common / len(words))
    precision = longest / len(tokens)
    return 100 * (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision) if longest else 0.0
