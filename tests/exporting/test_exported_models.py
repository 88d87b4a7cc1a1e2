"""An exported model gives the captions that it gave in torch."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import lfan
from lfan.checkpoint.finding import read_checkpoint
from lfan.kinds import Network
from lfan.kinds.config import ModelConfig
from lfan.runtime.errors import LfanError
from tests.builders import TINY_EXPERIMENT, tiny_model_config
from tests.formats.archives import read, unpack

STREAMS = {"appearance": {"type": "thumbnail"}, "motion": {"type": "difference"}}
CELLS = {"type": "timm", "model": "test_resnet", "weights": "random", "size": 64, "cells": 2}
MODELS = {
    "lfan": {
        "recipe": {"frames": 3, "streams": STREAMS | {"regions": CELLS}},
        "search": {"beam": 3, "max_tokens": 6, "no_repeat": 2},
    },
    "st2, with samples and two samplings": {
        "recipe": {"frames": 3, "streams": STREAMS, "sampling": {"motion": {"frames": 2}}},
        "model": tiny_model_config({"type": "st2"}, {"type": "transformer", "layers": 1}),
        "search": {"beam": 1, "samples": 4, "max_tokens": 3, "consensus": True, "length_penalty": 1},
    },
}


@pytest.fixture(scope="module", params=MODELS)
def both(request, drawn, tmp_path_factory):
    """A run, and its export."""
    folder = tmp_path_factory.mktemp("export")
    data = {"annotations": str(drawn / "captions.jsonl"), "videos": str(drawn)}
    run = lfan.train(
        TINY_EXPERIMENT | {"data": data} | MODELS[request.param], out=folder / "run", meteor=False
    )
    return run.run, lfan.export(run.run, out=folder / "exported")


def assert_alike(ours, theirs, videos):
    pair = (lfan.Captioner.from_pretrained(each).caption_many(videos) for each in (ours, theirs))
    for one, other in zip(*pair, strict=True):
        assert (one.caption, one.keywords) == (other.caption, other.keywords)
        assert one.confidence == pytest.approx(other.confidence, abs=2e-3)
        scores = ({it.caption: it.score for it in each.alternatives} for each in (one, other))
        assert next(scores) == pytest.approx(next(scores), abs=5e-3, rel=1e-3)


def test_it_finds_the_same_alternatives_even_for_too_few_frames(both, drawn):
    noise = np.random.default_rng(0).integers(256, size=(2, 50, 70, 3), dtype=np.uint8)
    assert_alike(*both, [*sorted(drawn.glob("test*.mp4")), noise, noise[0]])


def test_it_runs_without_torch_and_names_no_path(both, drawn):
    command = ["caption", drawn / "test0000.mp4", "--shots", "--model", both[1]]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "lfan", *command],
        check=True,
        capture_output=True,
        text=True,
    )
    assert done.stdout.startswith("test0000\t0.00")
    assert "torch" not in {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert [file.name for file in both[1].iterdir() if b"site-packages" in file.read_bytes()] == []


def test_it_can_be_inspected_and_scored_on_clips(both, drawn):
    run, exported = both
    assert lfan.inspect(exported)["terms"] == lfan.inspect(run)["terms"]
    scored = lfan.evaluate(exported, videos=drawn, captions=drawn / "captions.jsonl", meteor=False)
    assert scored.captions == lfan.evaluate(run, meteor=False).captions


def test_a_damaged_graph_and_settings_get_a_message(both, tmp_path):
    folder = shutil.copytree(both[1], tmp_path / "copy")
    with pytest.raises(LfanError, match="`lfan export` takes settings"):
        lfan.Captioner.from_pretrained(folder, overrides=["search.beam=1"])
    (file := folder / "network.onnx").write_bytes(file.read_bytes()[:1000])
    with pytest.raises(LfanError, match=r"network\.onnx.*Copy the folder again"):
        lfan.Captioner.from_pretrained(folder)


def test_a_missing_file_and_features_that_overflow_get_a_message(both, drawn, tmp_path):
    captioner = lfan.Captioner.from_pretrained(both[1])
    name, graph = next(iter(captioner._graphs.items()))
    captioner._graphs[name] = lambda given: (made := graph(given)) | {"values": made["values"] + 1e6}
    with pytest.raises(LfanError, match="features are not finite"):
        captioner.caption(drawn / "test0000.mp4")
    (shutil.copytree(both[1], tmp_path / "copy") / "profiles.safetensors").unlink()
    with pytest.raises(LfanError, match=r"profiles\.safetensors"):
        lfan.Captioner.from_pretrained(tmp_path / "copy")


def test_a_kind_with_its_own_proposals_is_refused(trained, tmp_path, monkeypatch):
    class Own(Network):
        def find(self, *given):
            return super().find(*given)

        def propose(self, *given):
            return [group[::-1] for group in super().propose(*given)]

    monkeypatch.setattr(ModelConfig, "kind", Own)
    with pytest.raises(LfanError, match="its own `propose`"):
        lfan.export(trained.run, out=tmp_path / "exported")


@pytest.mark.usefixtures("siglip")
def test_the_starter_keeps_its_confidence_and_keywords(data_root, tmp_path):
    changes = ["recipe.streams.appearance.int8=false", "search.max_tokens=5", "search.beam=4"]
    (model := tmp_path / "starter").mkdir()
    read_checkpoint("starter", changes).write(model)
    folder = lfan.export(model, out=tmp_path / "exported")
    assert_alike(model, folder, [data_root / f"msrvtt-mini/videos/video{it}.mp4" for it in (7020, 7021)])
    assert json.loads((folder / "export.json").read_text())["terms"]["MSR-VTT"] == "research use only"


def test_an_extractor_that_cannot_be_exported_is_named_and_nothing_is_left(cli, trained, tmp_path):
    described = read(model := shutil.copytree(trained.run / "model", tmp_path / "model") / "model.json")
    described["recipe"]["streams"]["regions"] = {"type": "colour_regions"}
    model.write_text(json.dumps(described))
    done = cli("export", model.parent, "--out", tmp_path / "exported")
    assert done.code == 1 and "colour_regions extractor of the stream 'regions'" in done.err
    assert list(tmp_path.iterdir()) == [model.parent]


def test_a_folder_that_holds_anything_is_refused(trained, tmp_path):
    (tmp_path / ".mine").write_text("kept")
    with pytest.raises(LfanError, match="not empty"):
        lfan.export(trained.run, out=tmp_path)


def test_corrections_are_exported_too(tmp_path, monkeypatch):
    for archive in ("v3.zip", "library-2-shots.zip", "v4-corrections.zip"):
        unpack(archive, tmp_path, monkeypatch)
    shots = lfan.Captioner.from_pretrained(
        lfan.export("corrected", out="exported", overrides=["search.beam=1"])
    ).shots("videos/007.mp4")
    assert [shot.caption for shot in shots] == ["my correction", "a large blue square moves down"]
