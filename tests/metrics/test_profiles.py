import random
from collections import Counter
from math import hypot, log

import numpy as np
import pytest

from lfan.metrics.cider import Cider, Rarity, agreement
from lfan.ranking.profiles import Profiles


@pytest.fixture(params=range(3))
def entries(request):
    chance = random.Random(request.param)
    return [
        [chance.choices(range(4, 14), k=chance.randint(1, 6)) for _ in range(chance.randint(4, 7))]
        for _ in range(8)
    ]


def test_profiles_equal_a_literal_version(entries):
    def grams(sentence, order):
        return Counter(tuple(sentence[at : at + order]) for at in range(len(sentence) - order + 1))

    def unit(sentence, order):
        counts = grams(sentence, order)
        users = {
            gram: sum(any(gram in grams(it, order) for it in entry) for entry in entries) for gram in counts
        }
        rarity = {gram: log(len(entries) / max(1, users[gram])) for gram in counts}
        norm = hypot(*(counts[gram] * rarity[gram] for gram in counts)) or 1
        return {gram: rarity[gram] / norm for gram in counts}

    def score(sentence, entry, order):
        shared = {
            gram: [unit(it, order)[gram] for it in entry if gram in grams(it, order)]
            for gram in grams(sentence, order)
        }
        return sum(
            unit(sentence, order)[gram] * sum(its) for gram, its in shared.items() if len(its) > 1
        ) / len(entry)

    rarity, nearest, sentences = Rarity.of(entries), [5, 0, 2], [*entries[0], [99, 4, 4]]
    expected = [
        np.mean([score(it, entries[at], order) for at in nearest for order in (1, 2)]) for it in sentences
    ]
    assert max(expected) > 0
    assert Profiles.of(entries, rarity).scores(sentences, nearest, rarity) == pytest.approx(
        expected, rel=2e-3
    )


def test_nothing_is_kept_that_only_one_caption_says():
    entries = [[[4, 5, 6], [7, 8]], [[4, 5]]]
    assert len(Profiles.of(entries, Rarity.of(entries)).keys) == 0


def test_only_voters_serve_as_references(entries):
    rarity = Rarity.of(entries)
    for group, scores in zip(entries, agreement(entries, rarity, voters=3), strict=True):
        others = [[group[it] for it in range(len(group))[-3:] if it != at] for at in range(len(group))]
        assert scores == pytest.approx(Cider(others, rarity).scores(group, range(len(group))), abs=1e-8)
