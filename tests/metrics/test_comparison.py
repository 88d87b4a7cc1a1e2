import json

import numpy as np
import pytest

import lfan
from lfan.metrics.comparison import paired_test
from lfan.metrics.scorer import mean_breakdown

REFERENCES = {f"v{number}": [f"a cat{number} sits on a mat", "a pet rests"] for number in range(30)}
RIGHT = {video: captions[0] for video, captions in REFERENCES.items()}
WRONG = dict.fromkeys(REFERENCES, "a dog sits on a log")


def test_it_agrees_with_the_normal_test_of_paired_differences():
    chance = np.random.default_rng(0)
    a, gains = chance.normal(50, 40, size=400), chance.normal(size=400)
    gains = 5 * (gains - gains.mean()) / gains.std() + 1.96 * 5 / 400**0.5
    found = paired_test(mean_breakdown(a), mean_breakdown(a + gains))
    assert (found.low, found.high) == pytest.approx((0, 2 * gains.mean()), abs=0.05)
    assert found.p == pytest.approx(0.05, abs=0.015)


def test_the_p_value_is_the_sign_tests_when_all_differences_are_equal():
    found = paired_test(mean_breakdown([0, 0, 0, 1]), mean_breakdown([1, 1, 1, 1]))
    assert found.p == pytest.approx(2 / 2**3, abs=0.03)


@pytest.mark.parametrize("scorer", ["coco", "sacrebleu", "exact"])
def test_each_side_has_the_score_that_score_gives(scorer):
    result = lfan.compare(WRONG, RIGHT, REFERENCES, scorer=scorer)
    a, b = (lfan.score(side, REFERENCES, scorer=scorer, meteor=False) for side in (WRONG, RIGHT))
    for name, gain in result.metrics.items():
        assert (gain.a, gain.b, gain.gain) == pytest.approx((a[name], b[name], b[name] - a[name]))
    assert result.metrics[result.main_metric].p < 0.001


def test_the_command_says_who_leads_and_on_how_many_videos(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, content in {"right": RIGHT, "wrong": WRONG, "all": REFERENCES | {"more": ["a cow"]}}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(content))

    def compare(a, b, *options):
        return cli("compare", f"{a}.json", f"{b}.json", "--references", "all.json", *options).out

    assert "A leads in CIDEr, on 30 of 31 videos" in compare("right", "wrong")
    assert "B leads" in compare("wrong", "right")
    assert "can't be told apart" in compare("wrong", "wrong")
    same = json.loads(compare("wrong", "wrong", "--json"))["metrics"]["CIDEr"]
    assert (same["low"], same["high"], same["p"]) == (0, 0, 1)


def test_sides_with_different_videos_are_refused():
    with pytest.raises(lfan.LfanError, match=r"1 are on one only: .?v7"):
        lfan.compare(RIGHT, {video: text for video, text in WRONG.items() if video != "v7"}, REFERENCES)


def test_exact_counts_whole_captions_whatever_their_case():
    predictions = {"a": "Red  hits blue", "b": "red hits"}
    assert lfan.score(predictions, dict.fromkeys("ab", "red hits blue"), scorer="exact") == {"Exact": 50}
