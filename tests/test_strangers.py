"""Models and runs that come from someone else, or come damaged."""

import json
import os
import pickle
import shutil
from pathlib import Path

import pytest
import torch
import transformers
import yaml
from safetensors.torch import load_file, save_file

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from tests.builders import load_network
from tests.damage import YAML_PIECES, damaged_copies, fuzz, mistyped_copies


@pytest.fixture(autouse=True)
def _offline(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)


@pytest.fixture
def run(trained, tmp_path):
    return Run(shutil.copytree(trained.run, tmp_path / "run"))


@pytest.fixture
def caption(run, drawn):
    """Caption a clip, with these settings in place of the `appearance` extractor's."""

    def with_extractor(**settings):
        description = json.loads((run.model / "model.json").read_text())
        description["recipe"]["streams"]["appearance"] = settings
        (run.model / "model.json").write_text(json.dumps(description))
        return lfan.Captioner.from_pretrained(run.model, device="cpu").caption(drawn / "test0000.mp4")

    return with_extractor


@pytest.fixture
def mark(tmp_path):
    """What the code in these tests would make, if it ran."""
    yield tmp_path / "ran"
    assert not (tmp_path / "ran").exists()


class MakesFolder:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def json_copies(path, count):
    return (json.dumps(copy).encode() for copy in mistyped_copies(json.loads(path.read_text()), count))


@pytest.mark.parametrize("name", ["os.system", "os:system", "pip"])
def test_a_part_is_never_an_import_path_or_another_kind_of_entry_point(caption, name):
    with pytest.raises(LfanError, match="unknown type"):
        caption(type=name)


@pytest.mark.parametrize("name", ["weights.pth", "weights.pkl", "own.safetensors"])
def test_weights_that_the_recipe_names_run_no_code(caption, run, mark, name):
    (run.model / name).write_bytes(pickle.dumps(MakesFolder(mark), protocol=2))
    with pytest.raises(LfanError, match=r"Cannot load the weights|could run code"):
        caption(type="timm", model="test_resnet", weights=str(run.model / name))


def test_weights_are_never_a_pipe(caption, run):
    os.mkfifo(run.model / "weights.pth")
    with pytest.raises(LfanError, match="there is no file"):
        caption(type="timm", model="test_resnet", weights=str(run.model / "weights.pth"))


@pytest.fixture
def backbone(run, mark):
    """A transformers folder that brings its own code, and a function that changes its config."""
    folder = run.model / "backbone"
    width = Checkpoint.read(run.model).description.streams["appearance"].width
    shape = transformers.ViTConfig(
        hidden_size=width, num_hidden_layers=1, num_attention_heads=1, intermediate_size=8, image_size=32
    )
    transformers.ViTModel(shape).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(folder)
    (folder / "own.py").write_text(f"import os\nos.mkdir({str(mark)!r})\n")

    def change(file="config.json", **settings):
        (folder / file).write_text(json.dumps(json.loads((folder / file).read_text()) | settings))
        return str(folder)

    return change


@pytest.mark.parametrize("weights", ["pretrained", "random"])
def test_a_backbones_own_code_is_neither_run_nor_offered(caption, backbone, monkeypatch, weights):
    monkeypatch.setattr("builtins.input", lambda _: "y")
    backbone("preprocessor_config.json", auto_map={"AutoImageProcessor": "own.Processor"})
    model = backbone(auto_map={"AutoModel": "own.Model"}, attn_implementation="someone/kernel")
    assert isinstance(caption(type="transformers", model=model, weights=weights), str)
    for kind in ("own", "vision-encoder-decoder"):  # unknown to transformers, and known but without a model
        backbone(model_type=kind, encoder={"model_type": "vit"}, decoder={"model_type": "bert"})
        with pytest.raises(LfanError, match=r"type `own`|custom code"):
            caption(type="transformers", model=model, weights=weights)


def test_a_backbones_pickled_weights_run_no_code(caption, backbone, mark):
    model = backbone()
    Path(model, "model.safetensors").unlink()
    torch.save(MakesFolder(mark), f"{model}/pytorch_model.bin")
    with pytest.raises(LfanError, match="Cannot load the weights"):
        caption(type="transformers", model=model)


def test_a_training_state_runs_no_code(run, experiment, mark):
    torch.save(MakesFolder(mark), run.state)
    with pytest.raises(LfanError, match=r"state\.pt is damaged"):
        lfan.train(experiment, out=run.path, meteor=False)


def test_a_runs_config_cannot_put_a_store_elsewhere(run, trained, tmp_path):
    config = yaml.safe_load(run.config.read_text())
    config["data"]["store"] = str(tmp_path / "elsewhere")
    run.config.write_text(yaml.safe_dump(config))
    assert lfan.evaluate(run.path, meteor=False) == trained.test
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
    lfan.evaluate(run.path, overrides=[f"data.store={tmp_path / 'named'}"], meteor=False)
    assert (tmp_path / "named/store.json").exists()


@pytest.mark.parametrize("name", ["..", "../up", "/top", "a\n"])
def test_a_streams_name_is_never_a_path(drawn, tmp_path, name):
    (tmp_path / "recipe.yaml").write_text(json.dumps({"streams": {name: "difference"}}))
    with pytest.raises(LfanError, match="should match pattern"):
        lfan.extract(drawn, tmp_path / "recipe.yaml", tmp_path / "store")


@pytest.mark.parametrize("name", ["model.json", "vocabulary.json"])
def test_fuzzed_models_give_a_caption_or_a_message(run, drawn, name):
    def caption():
        lfan.Captioner.from_pretrained(run.model, device="cpu").caption(drawn / "test0000.mp4")

    fuzz(run.model / name, json_copies(run.model / name, 30), caption)


@pytest.mark.parametrize("name", ["weights.safetensors", "rarity.safetensors"])
def test_fuzzed_tensors_give_a_model_or_a_message(run, name):
    path = run.model / name
    fuzz(path, damaged_copies(path.read_bytes(), 20), lambda: load_network(run.model))


def test_weights_that_hold_nan_are_refused(run):
    weights = load_file(run.model / "weights.safetensors")
    name = max(weights, key=lambda name: weights[name].numel())
    save_file(weights | {name: weights[name] * torch.nan}, run.model / "weights.safetensors")
    with pytest.raises(LfanError, match=f"{name} holds NaN"):
        load_network(run.model)


@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("run.json", lambda run: os.fspath(run.header()["data_root"])),
        ("splits.json", lambda run: ["".join(ids) for ids in run.membership().values()]),
        (
            "videos.json",
            lambda run: [it.store_id for clips in run.manifest().splits.values() for it in clips],
        ),
        ("history.json", lambda run: sum(epoch.seconds for epoch in run.epochs())),
        ("metrics.json", lambda run: run.scores()["test"].get("CIDEr")),
        ("predictions/test.json", lambda run: "".join(run.captions("test").values())),
    ],
)
def test_fuzzed_records_of_a_run_give_their_kind_of_value_or_a_message(run, name, read):
    fuzz(run.path / name, json_copies(run.path / name, 100), lambda: read(run))


def test_a_fuzzed_config_gives_an_experiment_or_a_message(run):
    fuzz(
        run.config, damaged_copies(run.config.read_bytes(), 150, YAML_PIECES), lambda: Experiment.of_run(run)
    )


def test_a_fuzzed_training_state_is_whole_or_refused(run):
    content, expected = run.state.read_bytes(), run.load_state()["weights"]

    def read():
        assert all(map(torch.equal, run.load_state()["weights"].values(), expected.values()))

    fuzz(run.state, [content, *damaged_copies(content, 20)], read)
