"""Stopping loses little, and faults are found before the long work."""

import json
import shutil
import signal

import h5py
import numpy as np
import pytest
import torch

import lfan
from lfan.checkpoint.run_folder import Run
from lfan.features.featurizer import Featurizer
from lfan.kinds import Network
from lfan.runtime.errors import LfanError
from lfan.training.loop import Trainer
from tests.training.test_training import assert_same_training, history, interrupt, on_call

STEPS = 4 * 8


@pytest.fixture
def train(experiment, tmp_path):
    return lambda *overrides, out="run": lfan.train(experiment, overrides, out=tmp_path / out, meteor=False)


def count_calls(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *given: calls.append(None) or original(*given))
    return calls


class Stopped(BaseException):
    pass


@pytest.fixture(params=[signal.SIGTERM, signal.SIGUSR2], ids=["SIGTERM", "SIGUSR2"])
def stop_signal(request):
    """A signal whose usual handler stands for the end of the process."""

    def end(*_):
        raise Stopped

    before = signal.signal(request.param, end)
    yield request.param
    assert signal.signal(request.param, before) is end


@pytest.mark.parametrize("step", [3, 16])
def test_a_signal_saves_its_step_and_resuming_is_exact(
    train, trained, tmp_path, monkeypatch, stop_signal, step
):
    with monkeypatch.context() as patch, pytest.raises(Stopped):
        on_call(patch, Network, "token_logits", step, lambda it: signal.raise_signal(stop_signal) or it)
        train()
    steps = count_calls(monkeypatch, Network, "token_logits")
    assert train().test == trained.test
    assert len(steps) == STEPS - step
    assert_same_training(tmp_path / "run", trained.run)


def test_the_timer_saves_within_an_epoch_and_never_replaces_the_best_model(train, tmp_path, monkeypatch):
    settings = ("training.epochs=2", "training.average_weights=0.9", "training.micro_batches=2")
    undisturbed = train(*settings, out="undisturbed").run
    for calls in (2 * 11, 2 * 2):  # killed in steps 11 and 12
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
            on_call(patch, Network, "token_logits", calls, interrupt)
            train(*settings, "training.save_minutes=0")
    kept = lfan.evaluate(tmp_path / "run", "validation", meteor=False).scores["CIDEr"]
    assert kept == history(undisturbed)[0][1]
    passes = count_calls(monkeypatch, Network, "token_logits")
    assert_same_training(train(*settings).run, undisturbed)
    assert len(passes) == 2 * (16 - 11)


def test_a_finished_run_takes_more_epochs_but_not_fewer(train, monkeypatch):
    halving = ("training.schedule=halving", "training.halve_every=1")
    run = train(*halving, "training.epochs=1").run
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_call(patch, Run, "save_state", 1, interrupt)
        train(*halving, "training.epochs=3")
    assert not (run / "metrics.json").exists()
    longer, at_once = (train(*halving, "training.epochs=3", out=out) for out in ("run", "at once"))
    assert_same_training(longer.run, at_once.run)
    assert json.loads((run / "metrics.json").read_text())["test"] == at_once.test.scores
    with pytest.raises(LfanError, match="has 3 epochs"):
        train(*halving, "training.epochs=2")


def test_broken_test_features_are_found_before_training(train, experiment, trained, tmp_path, monkeypatch):
    store = shutil.copytree(experiment.parent / "store", tmp_path / "store")
    for shard in (store / "motion").glob("*.h5"):
        with h5py.File(shard, "r+") as file:
            if "test0003" in (ids := list(file["ids"].asstr())):
                file["values"][file["offsets"][ids.index("test0003")]] = np.nan
    fits = count_calls(monkeypatch, Trainer, "fit")
    with pytest.raises(LfanError, match="'test0003' are not finite"):
        train(f"data.store={store}")
    assert not fits


def test_captions_that_do_not_fit_are_found_before_any_video(train, monkeypatch):
    videos = count_calls(monkeypatch, Featurizer, "start")
    with pytest.raises(LfanError, match="mid-sentence"):
        train("data.store=null", "text.max_tokens=3")
    assert not videos


@pytest.mark.parametrize(
    ("part", "message"), [("gloss_head", "objectives.gloss_ctc"), ("objectives.x", "no weights")]
)
def test_a_part_that_the_start_cannot_have_is_refused(train, trained, part, message):
    with pytest.raises(LfanError, match=message):
        train(f"start_from={{run: {trained.run}, parts: [{part}]}}")


def test_a_start_that_does_not_fit_is_found_after_one_video(train, trained, monkeypatch):
    videos = count_calls(monkeypatch, Featurizer, "start")
    with pytest.raises(LfanError, match="don't match"):
        train("data.store=null", f"start_from.run={trained.run}", "model.decoder.width=20")
    assert len(videos) == 1


@pytest.mark.parametrize(
    ("owner", "method", "key"),
    [(Network, "token_logits", "micro_batches"), (Network, "propose", "evaluation_batch")],
)
def test_running_out_of_memory_names_the_key(cli, experiment, tmp_path, monkeypatch, owner, method, key):
    on_call(monkeypatch, owner, method, 1, lambda _: torch.empty(2**58))
    result = cli("train", experiment, "--out", tmp_path)
    assert result.code == 1
    assert "out of memory" in result.err
    assert f"training.{key}" in result.err


def test_a_run_goes_on_with_more_micro_batches_after_its_start_has_changed_but_gives_no_old_scores_as_new(
    experiment, trained, jolted, tmp_path
):
    donor = shutil.copytree(trained.run, tmp_path / "donor")

    def train(*overrides):
        return lfan.train(
            experiment, [f"start_from.run={donor}", *overrides], out=tmp_path / "run", meteor=False
        )

    train("training.epochs=1")
    shutil.copy(jolted / "model/weights.safetensors", donor / "model")
    with pytest.raises(LfanError, match="weights of start_from have changed"):
        train("training.epochs=1")
    assert "start" not in train("training.epochs=2", "training.micro_batches=2").baselines
    assert len(json.loads((tmp_path / "run/history.json").read_text())) == 2


def test_a_run_that_was_killed_while_saving_its_first_model_resumes(train):
    first = train("training.epochs=1")
    (first.run / "model/model.json").unlink()  # the last file to be written
    assert train("training.epochs=1").test.captions == first.test.captions
