import json
import shutil

import pytest
from accelerate import PartialState

import lfan


def test_tensorboard_can_be_switched_on_later_and_holds_each_epoch_once(trained, experiment, tmp_path):
    reading = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")
    run = shutil.copytree(trained.run, tmp_path / "run")
    for _ in range(2):
        lfan.train(experiment, ["training.trackers=[tensorboard]"], out=run, meteor=False)
    events = reading.EventAccumulator(str(run / "tensorboard")).Reload()
    history = json.loads((run / "history.json").read_text())
    for key in ("loss", "validation_score"):
        logged = [(event.step, event.value) for event in events.Scalars(key)]
        assert logged == [(entry["epoch"], pytest.approx(entry[key])) for entry in history]


def test_a_tracker_starts_on_a_cluster_that_sets_only_world_size(trained, experiment, tmp_path, monkeypatch):
    """This sets Accelerate's lower bound."""
    pytest.importorskip("tensorboard")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setattr(PartialState, "_shared_state", {})
    run = shutil.copytree(trained.run, tmp_path / "run")
    lfan.train(experiment, ["training.trackers=[tensorboard]"], out=run, meteor=False)
    assert list(run.glob("tensorboard/events.*"))


def test_wandb_gets_each_epoch_offline(experiment, tmp_path, monkeypatch):
    wandb = pytest.importorskip("wandb")
    settings = {"MODE": "offline", "ERROR_REPORTING": "false", "CONSOLE": "off"}
    for name, value in (settings | dict.fromkeys(["CACHE_DIR", "CONFIG_DIR", "DATA_DIR"], tmp_path)).items():
        monkeypatch.setenv(f"WANDB_{name}", str(value))
    lfan.train(
        experiment, ["training.trackers=[wandb]", "training.epochs=2"], out=tmp_path / "run", meteor=False
    )
    wandb.teardown()
    (log,) = (tmp_path / "run/wandb").glob("offline-run-*/*.wandb")
    for entry in json.loads((tmp_path / "run/history.json").read_text()):
        assert repr(entry["loss"]).encode() in log.read_bytes()


def test_a_missing_tracker_is_named_before_any_work(experiment, tmp_path, monkeypatch):
    monkeypatch.setattr("lfan.runtime.extras.find_spec", lambda _: None)
    with pytest.raises(lfan.LfanError, match=r"pip install '\.\[wandb\]'"):
        lfan.train(experiment, ["training.trackers=[wandb]"], out=tmp_path / "run")
    assert not (tmp_path / "run").exists()
