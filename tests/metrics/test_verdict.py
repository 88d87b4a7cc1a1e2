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


def test_luck_that_both_sides_of_a_seed_share_cancels():
    chance = np.random.default_rng(0)
    a, b, shared = chance.normal(size=(4, 30)), chance.normal(size=(4, 30)), chance.normal(0, 9, size=(4, 1))
    plain, lucky = difference(a, b), difference(a + shared, b + shared)
    assert (lucky.low, lucky.high, lucky.p) == pytest.approx((plain.low, plain.high, plain.p))
    unpaired = difference(a + shared, (b + shared)[:3])
    assert unpaired.high - unpaired.low > 5 * (lucky.high - lucky.low)


@pytest.mark.parametrize(("by_seed", "by_video"), [(1, 1), (0.1, 6)], ids=["seeds", "videos"])
def test_the_interval_covers_the_true_gain_and_is_no_wider_than_that_takes(by_seed, by_video):
    """The gain varies mostly with the seeds, or mostly with the videos."""
    chance, seeds, videos, gain = np.random.default_rng(0), 4, 40, 1.5

    def experiment():
        shared = chance.normal(0, 5, size=(seeds, 1)) + chance.normal(50, 20, size=videos)
        gains = chance.normal(gain, by_seed, size=(seeds, 1)) + chance.normal(0, by_video, size=videos)
        a, b = shared + chance.normal(size=(2, seeds, videos))
        return difference(a, b + gains)

    found = [experiment() for _ in range(80)]
    # Intervals that cover 95% miss more than 8 of 80 about once in 50 tries.
    assert sum(not it.low <= gain <= it.high for it in found) <= 8
    # Student's t for three degrees of freedom, and the normal quantile
    needed = np.hypot(3.182 * by_seed / seeds**0.5, 1.96 * by_video / videos**0.5)
    assert np.mean([it.high - it.low for it in found]) / 2 == pytest.approx(needed, rel=0.15)


def test_a_verdict_words_each_outcome_and_survives_json():
    own, *others = (rows(100.0 * (np.arange(30) < right)) for right in (12, 0, 11, 12, 21))
    verdict = Verdict.of("the model", own, dict(zip("abcd", others, strict=True)), MEAN, "test clips")
    assert str(verdict) == (
        "On 30 test clips, the model scores 40.0 in Exact. It beats a (0.0) beyond noise, leaving out the "
        "luck of training. It leads b (36.7), but within noise. It does not beat c (40.0) or d (70.0)."
    )
    assert TypeAdapter(Verdict).validate_json(json.dumps(asdict(verdict))) == verdict
