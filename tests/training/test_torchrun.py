"""Two processes on the CPU, under the real torchrun."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
import torch

import lfan
from tests.builders import tiny_model_config, write_yaml
from tests.training import torchrun_worker
from tests.training.test_training import assert_same_training

NO_DROPOUT = ["model.encoder.dropout=0", "model.decoder.dropout=0"]


@pytest.fixture(scope="module")
def gradient_cases(experiment, tmp_path_factory):
    """Batches of five split unevenly, and these constructed clips differ in frames, tokens and glosses."""
    folder, chance = tmp_path_factory.mktemp("uneven"), np.random.default_rng(0)
    rows = ["id,split,caption,gloss"]
    with h5py.File(folder / "clips.hdf5", "w") as file:
        for number, split in enumerate(["train"] * 10 + ["val", "test"]):
            file[f"v{number}"] = chance.normal(size=(chance.integers(8, 30), 5))
            words = " ".join(chance.choice(list("abcd"), chance.integers(1, 6)))
            rows.append(f"v{number},{split},{words},{words.upper()}")
    (folder / "labels.csv").write_text("\n".join(rows))
    values = {
        "device": "cpu",
        "data": {
            "annotations": str(folder / "labels.csv"),
            "features": {"hands": str(folder / "clips.hdf5")},
        },
        "model": tiny_model_config({"type": "temporal_conv"}, {"type": "transformer", "layers": 1}),
        "training": {"videos_per_batch": 5, "clip_value": 1e9},
        "search": {"max_tokens": 6},
    }
    uneven = str(write_yaml(folder / "uneven.yaml", values))
    alone = {
        "signcl": "{gap: 3, negatives: 30, variant: official}",  # every negative, so that none is drawn
        "gloss_ctc": "{}",
        "self_critical": "{}",
    }
    return {
        "lfan": (str(experiment), [*NO_DROPOUT, "model.encoder.latent_edges=gelu"]),
        "cross_entropy": (uneven, NO_DROPOUT),
    } | {
        name: (uneven, [*NO_DROPOUT, "objectives.cross_entropy=null", f"objectives.{name}={settings}"])
        for name, settings in alone.items()
    }


@pytest.fixture(scope="module")
def launch(experiment, jolted, gradient_cases, tmp_path_factory):
    folder = tmp_path_factory.mktemp("torchrun")
    shutil.copytree(jolted, folder / "jolted")
    shutil.unpack_archive(Path(__file__).parents[1] / "formats/v3.zip", folder)  # for its concept model
    torchrun = ["torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    arguments = [torchrun_worker.__file__, folder, experiment, json.dumps(gradient_cases)]
    settings = {"PYTHONPATH": str(Path(lfan.__file__).parents[1]), "CUDA_VISIBLE_DEVICES": ""}
    settings["GLOO_SOCKET_IFNAME"] = "lo0" if sys.platform == "darwin" else "lo"
    with subprocess.Popen(
        [sys.executable, "-m", *torchrun, *arguments],
        cwd=folder,
        env=os.environ | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            out, err = process.communicate(timeout=900)
        finally:
            process.terminate()  # torchrun passes this on; a kill would leave its processes behind
    assert (folder / "1.pt").exists(), err
    seen = [torch.load(folder / f"{rank}.pt") for rank in range(2)]
    return SimpleNamespace(folder=folder, seen=seen, code=process.returncode, out=out, err=err)


@pytest.mark.parametrize("case", ["lfan", "cross_entropy", "signcl", "gloss_ctc", "self_critical"])
def test_the_gradient_is_one_processs_on_the_same_batch(launch, gradient_cases, tmp_path, case):
    alone = torchrun_worker.first_step(*gradient_cases[case], tmp_path / "run")
    assert any("running_var" in name for name in alone)
    assert (
        max(each.abs().max() for name, each in alone.items() if "weight" in name and each is not None) > 1e-3
    )
    for seen in launch.seen:
        torch.testing.assert_close(seen["gradients"][case], alone, rtol=1e-4, atol=1e-6)


def test_resumed_training_equals_uninterrupted_training(launch):
    assert_same_training(launch.folder / "resumed", launch.folder / "whole")


def test_the_processes_share_the_extraction_and_only_one_writes_the_run(launch):
    assert [(seen["extracted"], seen["saved"]) for seen in launch.seen] == [(15, 2), (15, 0)]
    assert lfan.inspect(launch.folder / "shared")["videos"] == 30
    assert launch.seen[0]["trained"] == launch.seen[1]["trained"]
    printed = launch.out[launch.out.index("{") :]  # in torch 2.10, Gloo announces its connections there first
    assert json.loads(printed) == launch.seen[0]["trained"]["scores"]


def test_each_video_is_captioned_once_and_the_scores_are_one_processs(launch, jolted):
    alone = lfan.evaluate(jolted, meteor=False)
    first, second = launch.seen
    assert len(set(alone.captions.values())) > 1
    assert (len(first["captioned"]), len(second["captioned"])) == (3, 2)
    assert sorted(first["captioned"] + second["captioned"]) == list(alone.captions)
    assert first["evaluated"] == second["evaluated"] == vars(alone)


def test_a_concept_model_is_fine_tuned(launch):
    first, second = launch.seen
    assert first["tuned"] == second["tuned"] != {}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("main's error", "The disk is full."),
        ("small batch", "2 processes cannot share a batch of 1"),
        ("exploded", "The loss is not finite at step 2 of epoch 1"),
    ],
)
def test_an_error_is_raised_in_every_process(launch, fault, message):
    assert all(seen[fault].startswith(message) for seen in launch.seen)


def test_an_error_in_the_second_process_alone_is_printed_once(launch):
    assert launch.code == 1
    assert launch.err.count("A shard is damaged.") == 1
    assert 'torchrun_worker.py", line' not in launch.err
