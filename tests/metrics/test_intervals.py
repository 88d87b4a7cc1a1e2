import random

import numpy as np
import pytest

from lfan.metrics import SCORERS
from lfan.metrics.verdict import interval


@pytest.mark.parametrize("name", SCORERS)
def test_the_rows_add_up_to_the_scorers_own_figures(name):
    chance = random.Random(0)

    def sentence():
        return " ".join(chance.choices(["A", "man's", "dog,", "runs"], k=chance.randint(3, 9)))

    references = {str(video): [sentence() for _ in range(chance.randint(1, 4))] for video in range(40)}
    predictions = {video: sentence() for video in references} | {"0": ""}
    scorer = SCORERS[name](references, SCORERS[name].Config(type=name))
    expected = scorer.all_scores(predictions, with_meteor=False)
    summed = {key: score(rows.sum(axis=0)) for key, (rows, score) in scorer.breakdowns(predictions).items()}
    assert summed == pytest.approx(
        {key: value for key, value in expected.items() if isinstance(value, float)}
    )


@pytest.mark.parametrize("name", ["coco", "sacrebleu"])
def test_the_interval_holds_the_score_when_no_pair_of_words_matches(name):
    scorer = SCORERS[name]({"a": ["a dog runs"], "b": ["a cat sits"]}, SCORERS[name].Config(type=name))
    predictions = {"a": "runs dog a", "b": "sits cat a"}
    low, high = interval(scorer.breakdowns(predictions)["BLEU-2"])
    assert low - 0.01 <= scorer.all_scores(predictions, with_meteor=False)["BLEU-2"] <= high + 0.01


def test_a_means_interval_is_the_textbook_one():
    values = np.random.default_rng(0).normal(50, 10, 400)
    rows, reach = np.stack([values, np.ones(400)], axis=1), 1.96 * values.std() / 20
    found = interval((rows, lambda totals: totals[0] / totals[1]))
    assert found == pytest.approx((values.mean() - reach, values.mean() + reach), abs=0.1)
