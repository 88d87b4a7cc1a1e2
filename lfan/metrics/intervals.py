"""Confidence intervals for scores, given that the clips are a sample."""

import numpy as np

from lfan.metrics.scorer import Breakdown

SAMPLES = 2000


def resample(videos: int, chance: np.random.Generator, samples: int) -> np.ndarray:
    """How often each bootstrap sample holds each video: [samples, videos]."""
    return chance.multinomial(videos, np.full(videos, 1 / videos), size=samples)


def interval(breakdown: Breakdown) -> tuple[float, float]:
    """95%, by the bootstrap."""
    rows, score = breakdown
    totals = resample(len(rows), np.random.default_rng(0), SAMPLES) @ rows
    low, high = np.percentile(list(map(score, totals)), [2.5, 97.5])
    return float(low), float(high)
