"""Every kind of network, run, store and sweep that release 0.1.0 wrote. `0.1.0.zip` is never regenerated.

All its data is constructed, and its `clip` backbone has random weights. It holds drawn `clips` and their
`store`; finished `runs`; `unfinished` runs, stopped after two of four epochs, beside their experiments; a
`sweep`; and `recorded.json`, with what the release computed from each. `site` installs `outside_parts.py`,
whose extractor and parts the runs name. The tests use the public interface alone.
"""

import json
import re
import zipfile
from pathlib import Path

import pytest
import yaml

import lfan
from tests.formats.archives import read, unpack

ARCHIVE = Path(__file__).with_name("0.1.0.zip")
RECORDED = json.loads(zipfile.Path(ARCHIVE, "recorded.json").read_bytes())["steps"]
MODELS = [step.removeprefix("model-") for step in RECORDED if step.startswith("model-")]
# Lossless frames, which every build of FFmpeg gives alike.
PROBES = ("frames/test0000", "frames/test0001")
MOVED = "data.store=store"
# Each step of training magnifies the last bits, in which CPUs differ.
COMPUTED, TRAINED = 2e-4, 2e-3


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    unpack(ARCHIVE.name, tmp_path, monkeypatch)
    monkeypatch.syspath_prepend(ARCHIVE.parent)
    monkeypatch.syspath_prepend(tmp_path / "site")
    # Local weights are named by an absolute path, which the manual says to correct after a move.
    for file in tmp_path.rglob("*"):
        if file.name in ("model.json", "recipe.json", "config.yaml"):
            file.write_bytes(file.read_bytes().replace(b"/tmp/lfan/clip", bytes(tmp_path / "clip")))


def departures(then, now, tolerance=COMPUTED, path=""):
    """Where `now` is not what was recorded. A mapping may gain keys, and lose those that were null."""
    if isinstance(then, dict) and isinstance(now, dict):
        pairs = {key: (value, now.get(key)) for key, value in then.items()}
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = dict(enumerate(zip(then, now, strict=True)))
    else:
        expected = pytest.approx(then, rel=tolerance, abs=tolerance / 10) if isinstance(then, float) else then
        return [] if now == expected else [f"{path} was {then!r} and is now {now!r}"]
    return [line for key, pair in pairs.items() for line in departures(*pair, tolerance, f"{path}/{key}")]


def scored(evaluation):
    return {"captions": evaluation.captions, "scores": evaluation.scores}


def alternatives(model, *overrides):
    captioner = lfan.Captioner.from_pretrained(model, overrides=overrides, device="cpu")
    return [
        [{"caption": each.caption, "score": each.score} for each in captioner.alternatives(video)]
        for video in PROBES
    ]


def saved_test(run):
    captions = {row["video_id"]: row["caption"] for row in read(f"{run}/predictions/test.json")}
    return {"captions": captions, "scores": read(f"{run}/metrics.json")["test"]}


def losses(run):
    return [epoch["loss"] for epoch in read(f"{run}/history.json")]


@pytest.mark.parametrize("name", MODELS)
def test_a_run_scores_and_its_model_captions_as_recorded(name):
    now = {
        "test": scored(lfan.evaluate(f"runs/{name}", "test", [MOVED], meteor=False)),
        "alternatives": alternatives(f"runs/{name}/model"),
    }
    assert departures(RECORDED[f"model-{name}"], now) == []


@pytest.mark.parametrize(("name", "overrides"), [("signs", []), ("retrieving", [MOVED])])
def test_a_run_gives_the_captions_and_scores_that_it_saved(name, overrides):
    then = saved_test(f"runs/{name}")
    assert departures(then, scored(lfan.evaluate(f"runs/{name}", "test", overrides, meteor=False))) == []


def test_a_model_gives_the_recorded_captions_with_other_searches():
    searches = (
        "beam: 1, max_tokens: 3",
        "beam: 4, length_penalty: 1, no_repeat: 2, mixed_precision: false",
        "beam: 2, samples: 6, temperature: 0.8, consensus: true, fluency: 0.3",
    )
    now = [alternatives("runs/lfan", f"search={{{search}}}") for search in searches]
    assert departures(RECORDED["search"], now) == []


@pytest.mark.parametrize("name", ["averaged", "signs", "retrieving"])
def test_an_unfinished_run_resumes_to_the_recorded_losses(name):
    run = f"unfinished/{name}"
    before = losses(run)
    result = lfan.train(f"{name}.yaml", out=run, meteor=False)
    now = {
        "before": before,
        "losses": losses(run),
        "validation": scored(result.validation),
        "test": scored(result.test),
        "computes": lfan.density(run).per_gloss if name == "signs" else alternatives(run),
    }
    assert departures(RECORDED[f"resume-{name}"], now, TRAINED) == []
    assert now["losses"][:2] == before


@pytest.mark.parametrize("name", ["retrieval-only", "text-only"])
def test_a_finished_run_is_not_trained_again(name):
    run, then = Path("runs", name), RECORDED[f"finished-{name}"]
    weights = (run / "model/weights.safetensors").read_bytes()
    result = lfan.train(run / "config.yaml", [MOVED], out=run, meteor=False)
    assert departures(then["test"], scored(result.test)) == []
    assert (run / "model/weights.safetensors").read_bytes() == weights
    assert departures(then["inspect"], lfan.inspect(run)) == []


@pytest.mark.parametrize("name", ["retrieval-only", "text-only", "retrieving", "st2"])
def test_a_runs_report_shows_its_saved_captions(name):
    captions = saved_test(f"runs/{name}")["captions"]
    page = lfan.report(f"runs/{name}", [MOVED], split="test", pictures=1).read_text(encoding="utf-8")
    assert [text for pair in captions.items() for text in pair if text not in page] == []


def test_a_run_is_started_from_with_its_own_encoder_while_a_new_one_gets_todays():
    def edges(out, *overrides):
        run = lfan.train("lfan.yaml", ["training.epochs=1", *overrides], out=out, meteor=False).run
        return yaml.safe_load((run / "config.yaml").read_bytes())["model"]["encoder"]["latent_edges"]

    assert (edges("tuned", "start_from.run=runs/lfan"), edges("new")) == ("gelu", "softmax")


def test_a_store_and_a_model_are_described_as_recorded(tmp_path):
    now = json.dumps([lfan.inspect("store"), lfan.inspect("runs/st2/model")]).replace(str(tmp_path), ".")
    assert departures(RECORDED["inspect_files"][3:5], json.loads(now)) == []


@pytest.mark.parametrize("store", ["store", "sweep/stores/ae2ef505ced1"])
def test_a_store_knows_its_videos_and_holds_the_recorded_features(store):
    result = lfan.extract("clips", "recipe.yaml", store)
    assert (result.extracted, result.present) == ([], RECORDED["extract"]["again"]["present"])
    density = lfan.density(store, spans="spans.csv", stream="motion")
    assert departures(RECORDED["density"]["spans"]["per_gloss"], density.per_gloss) == []


def test_a_sign_runs_density_is_as_recorded():
    for step, options in (("run", {}), ("ctc", {"instances": "ctc"})):
        density = lfan.density("runs/signs", **options)
        now = {name: getattr(density, name) for name in RECORDED["density"][step]}
        assert departures(RECORDED["density"][step], now) == []


def test_a_sweeps_report_shows_every_figure_of_its_table():
    cells = [cell.strip() for cell in Path("sweep/table.md").read_text(encoding="utf-8").split("|")]
    figures = {cell for cell in cells if re.match(r"[-+]?\d", cell)}
    assert figures == RECORDED["sweep_report"]["figures"].keys()
    page = lfan.report("sweep").read_text(encoding="utf-8")
    assert [figure for figure in figures if figure not in page] == []


def test_a_sweep_is_inspected():
    found = lfan.inspect("sweep")
    assert (found["kind"], found["problems"]) == ("sweep", [])


def test_each_run_of_a_sweep_gives_the_captions_and_scores_that_it_saved():
    runs = [f"sweep/{entry['run']}" for entry in read("sweep/sweep.json")["runs"]]
    moved = ["data.store=sweep/stores/ae2ef505ced1"]
    then = [saved_test(run) for run in runs]
    now = [scored(lfan.evaluate(run, "test", moved, meteor=False)) for run in runs]
    assert len(runs) == 4
    assert departures(then, now) == []
