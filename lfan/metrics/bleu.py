"""Corpus BLEU as the COCO scorer defines it, on token ids."""

import math
from collections.abc import Sequence

import numpy as np

from lfan.metrics.cider import ORDERS, Tokens

# The COCO scorer adds these to each ratio's two sides, so that none is 0 or undefined.
_ABOVE, _BELOW = 1e-15, 1e-9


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
