"""Format version 2 of runs, model folders and sweeps. `v2.zip` is never regenerated.

It holds twelve drawn `clips` and their `store`; a finished `sweep` of two LFAN runs; the first of those,
`unfinished` in the middle of an epoch; and `recorded.json`, with what its model captioned.
"""

from pathlib import Path

import pytest

import lfan
from tests.formats.archives import read, unpack


@pytest.fixture(autouse=True)
def whole(tmp_path, monkeypatch):
    unpack("v2.zip", tmp_path, monkeypatch)
    return next(Path("sweep/runs").glob("whole-*"))


def test_the_model_folder_captions_as_recorded(whole):
    captioner = lfan.Captioner.from_pretrained(whole / "model", device="cpu")
    for name, expected in read("recorded.json").items():
        found = [(each.caption, each.score) for each in captioner.alternatives(f"clips/{name}")]
        assert found == [(caption, pytest.approx(score, abs=1e-3)) for caption, score in expected]


def test_the_run_evaluates_to_its_own_scores(whole):
    result = lfan.evaluate(whole, "test", ["data.store=store", "data.videos=null"], meteor=False)
    saved = read(whole / "metrics.json")["test"]
    assert {metric: result.scores[metric] for metric in saved} == pytest.approx(saved)


def test_the_unfinished_run_resumes_to_the_losses_of_the_whole_one(whole):
    lfan.train("experiment.yaml", out="unfinished", meteor=False)
    resumed, expected = (
        [epoch["loss"] for epoch in read(f"{run}/history.json")] for run in ("unfinished", whole)
    )
    assert resumed == pytest.approx(expected, rel=2e-3)


def test_the_sweep_is_reported_and_a_rerun_trains_nothing():
    table, runs = Path("sweep/table.md").read_text(), sorted(Path("sweep/runs").iterdir())
    assert "short" in lfan.report("sweep", ["data.store=store"]).read_text(encoding="utf-8")
    rerun = lfan.sweep("sweep.yaml", out="sweep", meteor=False).table
    assert rerun.markdown() == f"{table}\n{rerun.verdicts[0]}\n"
    assert sorted(Path("sweep/runs").iterdir()) == runs
