"""How sure a difference between two variants is."""

from collections.abc import Callable

import numpy as np

from lfan.metrics.intervals import SAMPLES, resample


def paired_interval(
    variant: np.ndarray, baseline: np.ndarray, score: Callable[[np.ndarray], float]
) -> tuple[float, float]:
    """A 95% interval for the variant's mean score minus the baseline's.

    Both are statistics [seeds, videos, k], and `score` turns a sum of rows into the metric. Every sample
    draws one set of videos for both sides. The luck of training is then added from Student's t: seeds
    are too few to resample. A side with one seed adds nothing.
    """
    chance = np.random.default_rng(0)
    draws = resample(variant.shape[1], chance, SAMPLES)

    def sampled_means(statistics: np.ndarray) -> np.ndarray:
        means = np.apply_along_axis(score, -1, draws @ statistics).mean(axis=0)
        if (seeds := len(statistics)) == 1:
            return means
        error = np.std([score(totals) for totals in statistics.sum(axis=1)], ddof=1) / seeds**0.5
        return means + error * chance.standard_t(seeds - 1, size=SAMPLES)

    if np.array_equal(variant, baseline):  # the same runs under two names
        return 0.0, 0.0
    low, high = np.percentile(sampled_means(variant) - sampled_means(baseline), [2.5, 97.5])
    return float(low), float(high)
