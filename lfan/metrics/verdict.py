"""Whether a score beats another beyond noise: the one test, and the one wording of its result."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from lfan.metrics.scorer import Breakdown, Scorer

SAMPLES = 2000
LEVEL = 0.05

Score = Callable[[np.ndarray], float]  # a metric, from the sum [k] of any videos' statistics


@dataclass(frozen=True)
class Difference:
    """Each side's score, b − a with its 95% interval, and the two-sided p-value."""

    a: float
    b: float
    gain: float
    low: float
    high: float
    p: float
    beyond_noise: bool  # in either direction: the interval excludes 0, and p is below 0.05

    def __neg__(self) -> "Difference":
        return Difference(self.b, self.a, -self.gain, -self.high, -self.low, self.p, self.beyond_noise)


@dataclass(frozen=True)
class Verdict:
    """A subject against its rivals. `asdict` gives JSON, a `TypeAdapter` reads it, and `str` words it."""

    subject: str  # as a sentence names it: "the model"
    metric: str
    score: float
    count: int
    clips: str  # what was counted: "test clips"
    rivals: dict[str, Difference]  # by name; the subject is each one's `b`
    seeds: int = 1  # the fewest that any side has

    @classmethod
    def of(
        cls, subject: str, own: np.ndarray, rivals: Mapping[str, np.ndarray], scorer: Scorer, clips: str
    ) -> Self:
        """From the scorer's statistics: [videos, k], or [seeds, videos, k]."""
        score, own = scorer.from_statistics, _by_seed(own)
        tests = {name: paired_test(rows, own, score) for name, rows in rivals.items()}
        seeds = min(len(_by_seed(rows)) for rows in [own, *rivals.values()])
        mean = float(_seed_scores(own, score).mean())
        return cls(subject, scorer.main_metric, mean, own.shape[1], clips, tests, seeds)

    @property
    def beaten(self) -> list[str]:
        return [name for name, it in self.rivals.items() if it.gain > 0 and it.beyond_noise]

    @property
    def close(self) -> list[str]:
        """The rivals that it leads, but within noise."""
        return [name for name, it in self.rivals.items() if it.gain > 0 and not it.beyond_noise]

    @property
    def unbeaten(self) -> list[str]:
        return [name for name, it in self.rivals.items() if it.gain <= 0]

    def __str__(self) -> str:
        def listed(names: list[str], conjunction: str) -> str:
            return f" {conjunction} ".join(f"{name} ({self.rivals[name].a:.1f})" for name in names)

        said = f"On {self.count} {self.clips}, {self.subject} scores {self.score:.1f} in {self.metric}."
        if self.beaten:
            luck = ", leaving out the luck of training" if self.seeds == 1 else ""
            said += f" It beats {listed(self.beaten, 'and')} beyond noise{luck}."
        if self.close:
            said += f" It leads {listed(self.close, 'and')}, but within noise."
        if self.unbeaten:
            said += f" It does not beat {listed(self.unbeaten, 'or')}."
        return said


def paired_test(a: np.ndarray, b: np.ndarray, score: Score) -> Difference:
    """From two sides' statistics on the same videos: [videos, k], or [seeds, videos, k].

    The interval is a paired bootstrap's, and the p-value is from swapping the sides of random videos.
    Seeds are too few to resample, so the luck of training is added to both from Student's t.
    Sides with equally many seeds are paired in their order, so the luck that two runs share cancels.
    """
    a, b = _by_seed(a), _by_seed(b)
    of_a, of_b = _seed_scores(a, score), _seed_scores(b, score)
    counts, chance = _resamples(a.shape[1])
    chance = deepcopy(chance)  # or the cached one would move on
    resampled = [_mean_score(each @ b, score) - _mean_score(each @ a, score) for each in counts]
    luck = _luck(of_b - of_a, chance) if len(a) == len(b) else _luck(of_b, chance) - _luck(of_a, chance)
    low, high = _middle(np.array(resampled) + luck)

    # A side with fewer seeds repeats them, so that each run has one to swap with.
    a, b = (np.resize(side, max(a.shape, b.shape)) for side in (a, b))
    total_a, total_b, apart = a.sum(axis=1), b.sum(axis=1), b - a
    moves = (chance.integers(2, size=a.shape[1]) @ apart for _ in range(SAMPLES))
    swapped = [_mean_score(total_b - each, score) - _mean_score(total_a + each, score) for each in moves]
    gain = float(of_b.mean() - of_a.mean())
    p = float(1 + (np.abs(np.array(swapped) + luck) >= abs(gain) - 1e-9).sum()) / (1 + SAMPLES)
    beyond_noise = p < LEVEL and not low <= 0 <= high
    return Difference(float(of_a.mean()), float(of_b.mean()), gain, low, high, p, beyond_noise)


def interval(breakdown: Breakdown) -> tuple[float, float]:
    """95%, for one score, by the bootstrap."""
    rows, score = breakdown
    return _middle(np.array([score(each @ rows) for each in _resamples(len(rows))[0]]))


@lru_cache(1)  # every metric and every rival takes the same samples
def _resamples(videos: int) -> tuple[np.ndarray, np.random.Generator]:
    """How often each bootstrap sample holds each video, [SAMPLES, videos], and a source of further draws."""
    chance, shares = np.random.default_rng(0), np.full(videos, 1 / videos)
    return np.stack([chance.multinomial(videos, shares).astype(np.uint8) for _ in range(SAMPLES)]), chance


def _luck(scores: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """[SAMPLES]: how far the mean of so few seeds may lie from that of all seeds. One seed cannot tell."""
    if (seeds := len(scores)) == 1:
        return np.zeros(SAMPLES)
    return chance.standard_t(seeds - 1, SAMPLES) * float(scores.std(ddof=1) / seeds**0.5)


def _middle(samples: np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(samples, [100 * LEVEL / 2, 100 * (1 - LEVEL / 2)])
    return float(low), float(high)


def _by_seed(statistics: np.ndarray) -> np.ndarray:
    return statistics.reshape(-1, *statistics.shape[-2:])


def _seed_scores(statistics: np.ndarray, score: Score) -> np.ndarray:
    return np.array([score(rows.sum(axis=0)) for rows in statistics])


def _mean_score(totals: np.ndarray, score: Score) -> float:
    return sum(map(score, totals)) / len(totals)
