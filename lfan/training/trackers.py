"""Sending each epoch's figures to TensorBoard or Weights & Biases, through Accelerate's trackers."""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any

from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from lfan.training.run import Run

Record = Callable[[Mapping[str, Any]], None]


def require_trackers(experiment: Experiment) -> None:
    for name in experiment.training.trackers:
        if not find_spec(name):
            raise LfanError(
                f"training.trackers needs {name}. In lfan's folder, run `pip install '.[{name}]'`."
            )


@contextmanager
def tracking(experiment: Experiment, run: Run) -> Iterator[Record]:
    """Yields a function that takes one entry of the run's history."""
    with ExitStack() as stack:
        trackers = []
        for name in dict.fromkeys(experiment.training.trackers if processes.is_main() else ()):
            trackers.append(tracker := _start(name, experiment, run))
            stack.callback(tracker.finish)

        def record(entry: Mapping[str, Any]) -> None:
            for tracker in trackers:
                tracker.log({key: value for key, value in entry.items() if key != "epoch"}, entry["epoch"])

        yield record


def _start(name: str, experiment: Experiment, run: Run) -> Any:
    """Each starts empty, since resumed training sends its earlier epochs again."""
    from accelerate import PartialState
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    PartialState()  # trackers ask it which process may write
    if name == "tensorboard":
        tracker = TensorBoardTracker(name, run.path, purge_step=1)
    else:
        project = os.environ.get("WANDB_PROJECT", "lfan")
        tracker = WandBTracker(project, name=run.path.resolve().name, dir=run.path, config=experiment.plain())
    try:
        tracker.start()
    except Exception as error:  # such as W&B's lack of a key
        raise LfanError(f"Cannot start {name} ({error}). Mend that, or set training.trackers=[].") from error
    return tracker
