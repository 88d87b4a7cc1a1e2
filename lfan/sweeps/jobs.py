"""Training a sweep's runs in other processes, through submitit: on this machine, or under Slurm."""

import logging
import os
import shlex
import shutil
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import submitit
import torch
from filelock import FileLock
from submitit.core.utils import FailedJobError, FailedSubmissionError, UncompletedJobError

from lfan.checkpoint.run_folder import Run
from lfan.config.loading import with_overrides
from lfan.runtime.errors import LfanError
from lfan.sweeps.plan import Cell, reason_of
from lfan.sweeps.slurm_queue import QueueWatcher
from lfan.training.experiment import Experiment
from lfan.training.pipeline import train_experiment

SLURM_DEFAULTS = {"job_name": "lfan", "time": 240, "stderr_to_stdout": True}
LOCAL_MINUTES = 365 * 24 * 60  # submitit insists on a limit
SECONDS_BETWEEN_LOOKS = 1

log = logging.getLogger(__name__)

Job = submitit.Job[str | None]


class Training(submitit.helpers.Checkpointable):
    """A job that is pre-empted or out of time is queued again, and the run resumes."""

    def __call__(self, settings: dict[str, Any], run: Path, meteor: bool, folder: Path) -> str | None:
        """Returns the reason for a failure. `settings` are plain: a plug-in's classes don't pickle."""
        _log_to_job_output()
        try:
            # Jobs outlive a sweep that is killed. With this lock, a rerun's job waits for the earlier one.
            with FileLock(folder / f"{run.name}.lock"):
                train_experiment(Experiment.with_plugins(settings, run.name), Run(run), meteor)
        except Exception as error:  # out of memory, or a fault in someone's own part
            log.error("%s", error, exc_info=not isinstance(error, LfanError))
            return reason_of(error)
        return None


def _log_to_job_output() -> None:
    logging.getLogger("lfan").addHandler(logging.StreamHandler())
    logging.getLogger("lfan").setLevel(logging.INFO)


class Jobs:
    """At most `at_once` jobs run, with their logs in `folder`. `slurm` is sbatch's key=value settings."""

    def __init__(self, folder: Path, at_once: int | None, slurm: Sequence[str]) -> None:
        if at_once is not None and at_once < 1:
            raise LfanError(f"--jobs is {at_once}, and must be at least 1.")
        self.folder, self.at_once = folder.absolute(), at_once or 1
        self.slurm = _slurm_executor(self.folder, at_once, slurm) if slurm else None

    def train(self, cells: Sequence[Cell], meteor: bool) -> dict[Path, str]:
        """Returns the reason for each run that failed."""
        if not cells:
            return {}

        def submit(executor: submitit.Executor, cell: Cell) -> None:
            job = executor.submit(Training(), cell.experiment.plain(), cell.run, meteor, self.folder)
            running[job] = cell, executor

        running: dict[Job, tuple[Cell, submitit.Executor]] = {}
        if self.slurm:
            try:
                with self.slurm.batch():
                    for cell in cells:
                        submit(self.slurm, cell)
            except (FailedJobError, FailedSubmissionError) as error:
                raise LfanError(f"Slurm refused the jobs ({error}). Check the --slurm settings.") from error
            watcher = QueueWatcher()
            for job in running:
                job.watcher = watcher
        # submitit starts a local job at once, so their queue is kept here.
        waiting, failed = [] if self.slurm else list(cells), {}
        slots = min(self.at_once, len(waiting))
        log.info("Training %d runs as jobs. Their logs are in %s.", len(cells), self.folder)
        try:
            for slot in range(slots):
                submit(_local_executor(self.folder, slot, slots), waiting.pop(0))
            for number in range(1, len(cells) + 1):
                while not (ended := [job for job in running if job.done()]):
                    time.sleep(SECONDS_BETWEEN_LOOKS)
                cell, executor = running.pop(ended[0])
                log.info("Job %d of %d has ended: %s", number, len(cells), cell.listed.label)
                if reason := self._failure(ended[0]):
                    failed[cell.run] = reason
                if waiting:
                    submit(executor, waiting.pop(0))
        finally:
            for job in running:  # after an interrupt
                job.cancel(check=False)
        return failed

    def _failure(self, job: Job) -> str | None:
        try:
            return job.result()
        except UncompletedJobError:
            cause = f"as {job.state}" if self.slurm else "perhaps for lack of memory"
            log_file = f" See {job.paths.stdout}." if job.paths.stdout.exists() else ""
            return f"Its job ended early, {cause}. Run the sweep again to resume it.{log_file}"


def _slurm_executor(folder: Path, at_once: int | None, typed: Sequence[str]) -> submitit.Executor:
    if not (shutil.which("sbatch") and shutil.which("srun")):
        raise LfanError("--slurm needs sbatch and srun, which are not here. For local processes, use --jobs.")
    # submitit needs the limit as a number of minutes, and YAML would read 4:00:00 as 14400.
    if wrong := [each for each in typed if each.startswith("time=") and not each[5:].isdecimal()]:
        raise LfanError(f"Cannot use --slurm {wrong[0]}. Give whole minutes, as in time=240.")
    settings = with_overrides(SLURM_DEFAULTS | ({"array_parallelism": at_once} if at_once else {}), typed)
    if (settings.get("nodes", 1), settings.get("ntasks_per_node", 1)) != (1, 1):
        raise LfanError("A sweep's run is one process. Leave nodes and ntasks_per_node out of --slurm.")
    executor = submitit.SlurmExecutor(folder)
    try:
        executor.update_parameters(**settings)
    except (ValueError, TypeError) as error:
        raise LfanError(f"--slurm has a mistake. {error}") from error
    return executor


def _local_executor(folder: Path, slot: int, slots: int) -> submitit.Executor:
    """The executor for one of `slots` parallel jobs. They share the cores, and take the GPUs in turn."""
    gpus = [str(index) for index in range(torch.cuda.device_count())]
    if gpus and (visible := os.environ.get("CUDA_VISIBLE_DEVICES")):
        gpus = visible.split(",")[: len(gpus)]
    threads = os.environ.get("OMP_NUM_THREADS") or max(1, torch.get_num_threads() // slots)
    # These must be set before torch loads, and submitit's own setting cannot name a GPU by its UUID.
    gpu = gpus[slot % len(gpus)] if gpus else ""
    python = shlex.join(["env", f"OMP_NUM_THREADS={threads}", f"CUDA_VISIBLE_DEVICES={gpu}", sys.executable])
    executor = submitit.LocalExecutor(folder, python=python)
    executor.update_parameters(timeout_min=LOCAL_MINUTES, stderr_to_stdout=True)
    return executor
