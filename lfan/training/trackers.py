"""Sending each epoch's figures to TensorBoard or Weights & Biases, through Accelerate's trackers."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from lfan.io.files import writing
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.extras import require_extra
from lfan.training.loop import Epoch

Record = Callable[[Epoch], None]


def require_trackers(names: Sequence[str]) -> None:
    for name in names:
        require_extra(name, "training.trackers", name)


@contextmanager
def tracking(names: Sequence[str], folder: Path, settings: dict[str, Any]) -> Iterator[Record]:
    """Yields a function that takes one entry of the run's history."""
    with ExitStack() as stack:
        trackers = []
        for name in dict.fromkeys(names if processes.is_main() else ()):
            trackers.append(tracker := _start(name, folder, settings))
            stack.callback(tracker.finish)

        def record(entry: Epoch) -> None:
            figures = {key: value for key, value in entry.items() if key not in ("epoch", "objectives")}
            figures |= {f"objectives/{name}": mean for name, mean in entry.get("objectives", {}).items()}
            for tracker in trackers:
                with writing(folder / tracker.name):
                    tracker.log(figures, entry["epoch"])

        yield record


def _start(name: str, folder: Path, settings: dict[str, Any]) -> Any:
    """Each starts empty, since resumed training sends its earlier epochs again."""
    from accelerate import PartialState
    from accelerate.tracking import TensorBoardTracker, WandBTracker

    PartialState()  # trackers ask it which process may write
    if name == "tensorboard":
        tracker = TensorBoardTracker(name, folder, purge_step=1)
    else:
        project = os.environ.get("WANDB_PROJECT", "lfan")
        tracker = WandBTracker(project, name=folder.resolve().name, dir=folder, config=settings)
    try:
        tracker.start()
    except Exception as error:  # such as W&B's lack of a key
        raise LfanError(f"Cannot start {name} ({error}). Mend that, or set training.trackers=[].") from error
    return tracker
