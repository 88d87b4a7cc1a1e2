import json
from dataclasses import asdict

import numpy as np
import pytest
from pydantic import TypeAdapter

from lfan.metrics import SCORERS
from lfan.metrics.verdict import Verdict, paired_test

MEAN = SCORERS["exact"]({}, SCORERS["exact"].Config(type="exact"))


def rows(scores):
    """For a metric that is the mean of scores [videos] or [seeds, videos]."""
    return np.stack([scores, np.ones_like(scores)], axis=-1)


def difference(a, b):
    return paired_test(rows(a), rows(b), MEAN.from_statistics)


def test_it_agrees_with_the_normal_test_of_paired_differences():
    chance = np.random.default_rng(0)
    a, gains = chance.normal(50, 40, size=400), chance.normal(size=400)
    gains = 5 * (gains - gains.mean()) / gains.std() + 1.96 * 5 / 400**0.5
    found = difference(a, a + gains)
    assert (found.low, found.high) == pytest.approx((0, 2 * gains.mean()), abs=0.05)
    assert found.p == pytest.approx(0.05, abs=0.015)
    assert difference([a], [a + gains]) == found


def test_a_few_videos_that_all_gain_are_within_noise_as_by_the_sign_test():
    found = difference([0, 0, 0], [1, 1, 1])
    assert found.p == pytest.approx(2 / 2**3, abs=0.03)
    assert found.low > 0 and not found.beyond_noise


def test_where_only_seeds_vary_it_is_students_test():
    chance = np.random.default_rng(0)
    videos, seeds = chance.normal(50, 40, size=400), np.array([[1.0], [2], [6]])
    found = difference(videos, videos + seeds)
    reach = 4.303 * seeds.std(ddof=1) / 3**0.5  # Student's t with two degrees of freedom
    assert (found.low, found.high) == pytest.approx((3 - reach, 3 + reach), abs=1)
    assert found.p == pytest.approx(0.188, abs=0.03)


def test_with_three_seeds_the_interval_rarely_finds_a_difference_in_seed_noise():
    chance = np.random.default_rng(0)

    def runs(gain):
        return gain + chance.normal(size=(3, 1)) + chance.normal(size=(3, 20))

    assert sum(not it.low <= 0 <= it.high for it in (difference(runs(0), runs(0)) for _ in range(40))) <= 2
    assert difference(runs(0), runs(12)).beyond_noise


def test_a_verdict_words_each_outcome_and_survives_json():
    own, *others = (rows(100.0 * (np.arange(30) < right)) for right in (12, 0, 11, 12, 21))
    verdict = Verdict.of("the model", own, dict(zip("abcd", others, strict=True)), MEAN, "test clips")
    assert str(verdict) == (
        "On 30 test clips, the model scores 40.0 in Exact. It beats a (0.0) beyond noise, leaving out the "
        "luck of training. It leads b (36.7), but within noise. It does not beat c (40.0) or d (70.0)."
    )
    assert TypeAdapter(Verdict).validate_json(json.dumps(asdict(verdict))) == verdict
