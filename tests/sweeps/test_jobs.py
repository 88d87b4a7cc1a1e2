"""Sweeps through submitit. Its local executor is the real one; Slurm's commands are stand-ins."""

import json
import os
import sys
import threading
from types import SimpleNamespace

import pytest
import torch
from filelock import FileLock

import lfan
from lfan.runtime.errors import LfanError
from lfan.sweeps import jobs
from lfan.sweeps.plan import plan_sweep
from tests.sweeps.test_sweep import count_calls, scores


@pytest.fixture
def sweep_file(experiment, tmp_path):
    variants = {"fine": {}, "fine again": {"training.cache_mib": 0}, "explodes": {"training.lr": 1e30}}
    values = {"base": str(experiment), "common": {"training.epochs": 1}, "variants": variants}
    (tmp_path / "sweep.yaml").write_text(json.dumps(values))
    return tmp_path / "sweep.yaml"


@pytest.fixture
def refusing_slurm(tmp_path, monkeypatch):
    """The path at which its sbatch keeps the script that it refuses."""
    (folder := tmp_path / "bin").mkdir()
    for name in ("sbatch", "srun"):
        (folder / name).write_text(
            f'#!/bin/sh\ncp "$1" {folder}/script\necho no such partition >&2\nexit 1\n'
        )
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    return folder / "script"


def test_local_jobs_give_the_table_of_one_process(sweep_file, tmp_path, monkeypatch, cli):
    alone = lfan.sweep(sweep_file, out=tmp_path / "alone", meteor=False)
    monkeypatch.setenv("OMP_NUM_THREADS", str(torch.get_num_threads()))  # rounding follows the threads
    trained_here = count_calls(monkeypatch, lfan.sweeps.pipeline, "train_experiment")
    result = cli("sweep", sweep_file, "--out", tmp_path / "out", "--no-meteor", "--jobs", 2)
    assert (result.code, trained_here) == (1, [])
    assert f"explodes, seed 0 failed: {alone.failed['explodes, seed 0']}" in result.err
    assert scores(tmp_path / "out") == scores(alone.folder)
    logs = [path.read_text() for path in tmp_path.glob("out/jobs/*.out")]
    assert sorted("Epoch 1 of 1" in text for text in logs) == [False, True]

    # A rerun sends only the unfinished run, and a job that dies without a word is a failure like any other.
    monkeypatch.setattr(jobs, "sys", SimpleNamespace(executable="false"))
    monkeypatch.setattr(jobs.submitit.Job, "_results_timeout_s", 0)
    failed = lfan.sweep(sweep_file, out=tmp_path / "out", meteor=False, jobs=1).failed
    assert list(failed) == ["explodes, seed 0"]
    assert "Its job ended early" in failed["explodes, seed 0"]


def test_a_job_waits_for_one_that_a_killed_sweep_left_on_its_run(sweep_file, tmp_path, monkeypatch):
    cell, begun = plan_sweep(sweep_file, [], tmp_path)[1][0], threading.Event()
    monkeypatch.setattr(jobs, "train_experiment", lambda *_: begun.set())
    monkeypatch.setattr(jobs, "_log_to_job_output", lambda: None)
    job = threading.Thread(target=jobs.Training(), args=(cell.experiment.plain(), cell.run, False, tmp_path))
    with FileLock(tmp_path / f"{cell.run.name}.lock"):
        job.start()
        assert not begun.wait(0.3)
    job.join()
    assert begun.is_set()


def test_slurm_gets_one_array_with_the_settings(sweep_file, tmp_path, refusing_slurm):
    settings = ["partition=big", "gpus_per_node=1", "mem=32G", "additional_parameters.nice=5"]
    with pytest.raises(LfanError, match=r"Slurm refused the jobs \(no such partition\)"):
        lfan.sweep(sweep_file, ["device=cuda"], out=tmp_path / "out", jobs=1, slurm=settings)
    flags = {line.removeprefix("#SBATCH --") for line in refusing_slurm.read_text().splitlines()}
    assert {"array=0-1%1", "partition=big", "gpus-per-node=1", "mem=32G", "nice=5", "time=240"} <= flags


def test_a_sweep_outwaits_pre_emption_and_reports_jobs_that_leave_no_result(
    sweep_file, tmp_path, refusing_slurm, monkeypatch
):
    """The stand-in for squeue gives one answer a call, and fails once. There is no sacct."""
    answers = ["7_0 RUNNING\n7_1 PENDING", "7_0 SUSPENDED\n7_1 CANCELLED", None, "7_0 PENDING", "8 RUNNING"]
    for number, answer in enumerate(answers):
        if answer:
            (tmp_path / f"answer{number}").write_text(answer)
    scripts = {
        "sbatch": "echo Submitted batch job 7",
        "squeue": f"cd {tmp_path}; touch calls; n=$(wc -l <calls); echo >>calls; cat answer$((n))",
    }
    for name, script in scripts.items():
        refusing_slurm.with_name(name).write_text(f"#!/bin/sh\n{script}\n")
        refusing_slurm.with_name(name).chmod(0o755)
    monkeypatch.setattr("lfan.sweeps.slurm_queue.SECONDS_BETWEEN_QUERIES", 0)
    monkeypatch.setattr(jobs, "SECONDS_BETWEEN_LOOKS", 0)
    monkeypatch.setattr(jobs.submitit.Job, "_results_timeout_s", 0)
    failed = lfan.sweep(sweep_file, out=tmp_path / "out", slurm=["time=5"]).failed
    assert "ended early, as CANCELLED" in failed["explodes, seed 0"]
    assert "ended early, as FORGOTTEN" in failed["fine, seed 0"]


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("partiton=big", "(?s)partiton.*partition"),
        ("time=4:00:00", "whole minutes"),
        ("nodes=2", "one process"),
    ],
)
def test_a_wrong_slurm_setting_is_refused_before_any_work(
    sweep_file, tmp_path, refusing_slurm, setting, message
):
    with pytest.raises(LfanError, match=message):
        lfan.sweep(sweep_file, out=tmp_path / "out", slurm=[setting])
    assert not (tmp_path / "out").exists()


def test_without_submitit_the_extra_is_named(sweep_file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "submitit", None)
    with pytest.raises(LfanError, match="needs the `slurm` extra"):
        lfan.sweep(sweep_file, out=tmp_path / "out", jobs=2)


def test_a_machine_without_slurm_is_told_of_local_jobs(sweep_file, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(LfanError, match=r"needs sbatch.*--jobs"):
        lfan.sweep(sweep_file, out=tmp_path / "out", slurm=["time=5"])
