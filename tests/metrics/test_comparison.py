import json
import re

import pytest

import lfan

REFERENCES = {f"v{number}": [f"a cat{number} sits on a mat", "a pet rests"] for number in range(30)}
RIGHT = {video: captions[0] for video, captions in REFERENCES.items()}
WRONG = dict.fromkeys(REFERENCES, "a dog sits on a log")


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

    assert re.search(r"On 30 of 31 videos, A scores .* beats B .* beyond noise", compare("right", "wrong"))
    assert "It beats A" in compare("wrong", "right")
    assert "does not beat" in compare("wrong", "wrong")
    same = json.loads(compare("wrong", "wrong", "--json"))["metrics"]["CIDEr"]
    assert (same["low"], same["high"], same["p"]) == (0, 0, 1)


def test_sides_with_different_videos_are_refused():
    with pytest.raises(lfan.LfanError, match=r"1 are on one only: .?v7"):
        lfan.compare(RIGHT, {video: text for video, text in WRONG.items() if video != "v7"}, REFERENCES)


def test_exact_counts_whole_captions_whatever_their_case():
    predictions = {"a": "Red  hits blue", "b": "red hits"}
    assert lfan.score(predictions, dict.fromkeys("ab", "red hits blue"), scorer="exact") == {"Exact": 50}
