import math
import random
from collections import Counter

import pytest

import lfan
from lfan.metrics.identification import identified


def test_it_equals_a_plain_computation():
    chance, words = random.Random(0), [f"w{number}x" for number in range(400)]
    references = [[" ".join(chance.choices(words, k=6)) for _ in range(3)] for _ in range(300)]
    captions = [
        " ".join(chance.choices(texts[0].split(), k=2) + chance.choices(words, k=4)) for texts in references
    ]
    pooled = [Counter(" ".join(texts).split()) for texts in references]
    rarity = {word: math.log(300 / max(1, sum(word in each for each in pooled))) for word in words}
    lengths = [math.hypot(*(times * rarity[word] for word, times in each.items())) for each in pooled]
    expected = []
    for own, caption in enumerate(captions):
        cosines = [
            sum(each[word] * rarity[word] ** 2 for word in caption.split()) / length
            for each, length in zip(pooled, lengths, strict=True)
        ]
        expected.append(100 * (cosines[own] == max(cosines)))
    assert 10 < sum(expected) / 300 < 90
    assert identified(captions, references).tolist() == expected


@pytest.mark.parametrize(
    ("caption", "share"), [("The pandas ate.", 100), ("a train", 0), ("there is a", 0), ("outside", 50)]
)
def test_stems_count_and_stop_words_do_not_and_ties_share(caption, share):
    references = {"a": "there is a panda outside", "b": "a train outside", "c": "a banana"}
    predictions = {"a": caption, "b": "nothing", "c": "nothing"}
    assert lfan.score(predictions, references, meteor=False)["identified"] == pytest.approx(share / 3)
