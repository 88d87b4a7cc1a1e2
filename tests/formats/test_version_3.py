"""Format version 3 of runs and model folders. `v3.zip` is never regenerated.

It holds fourteen drawn `clips` and their `store`; a `clip` backbone with random weights; a concept model,
`start`; the run `tuned`, which adapted that to `captions.csv` by folds; and `recorded.json`, with what the
two models captioned.
"""

import pytest

import lfan
from tests.formats.archives import read, unpack


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    unpack("v3.zip", tmp_path, monkeypatch)


@pytest.mark.parametrize("model", ["start", "tuned/model"])
def test_a_model_folder_captions_as_recorded(model):
    captioner = lfan.Captioner.from_pretrained(model, device="cpu")
    for name, expected in read("recorded.json")[model].items():
        (result,) = captioner.caption_many([f"clips/{name}"])
        assert result.confidence == pytest.approx(expected["confidence"], abs=2e-3)
        assert {each.caption: each.score for each in result.alternatives} == pytest.approx(
            dict(expected["alternatives"]), abs=1e-3
        )


def test_a_rerun_keeps_the_folds_choice_and_gives_the_same_scores():
    choice, saved = read("tuned/folds.json"), read("tuned/metrics.json")
    result = lfan.train("tuned/config.yaml", out="tuned", meteor=False)
    assert result.validation.captions.items() <= choice["captions"].items()
    assert {metric: result.test.scores[metric] for metric in saved["test"]} == pytest.approx(saved["test"])
    for name, scores in saved["baselines"].items():
        assert result.baselines[name]["test"]["CIDEr"] == pytest.approx(scores["test"]["CIDEr"])


def test_the_report_has_the_saved_verdict():
    opening = read("tuned/run.json")["verdict"].partition(",")[0]
    assert opening == "On 12 clips held out in turn"
    assert opening in lfan.report("tuned", pictures=1).read_text(encoding="utf-8")
