"""Beginning a run, and deciding whether a later command may go on with it."""

import hashlib
import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path

import yaml

from lfan.config.schema import differences
from lfan.inference.saved_model import MODEL_FOLDER, WEIGHTS
from lfan.io.files import exclusive, remove_partial_files, write_json, write_text
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.training.corpus import Corpus
from lfan.training.experiment import Experiment
from lfan.training.run import FORMAT_VERSION, HEADER, Run

LIBRARIES = ("lfan", "torch", "torchvision", "torch-geometric", "timm", "transformers", "av", "h5py", "numpy")
# These say where and how fast a run works, not what it learns. The data's content is checked apart.
FREE_ON_RESUME = (
    *("device", "training.workers", "training.cache_mib", "training.evaluation_batch", "training.trackers"),
    *("data.annotations", "data.videos", "data.id_map", "data.store", "data.features"),
    *("caption_corpus.annotations", "caption_corpus.cache"),
)


@contextmanager
def holding(run: Run, experiment: Experiment, data_root: Path) -> Iterator[None]:
    """Hold the folder for one command, having checked that this experiment may write to it."""
    with _held(run, experiment, data_root) if processes.is_main() else nullcontext():
        processes.wait()
        if not (run.path / HEADER).exists():
            raise LfanError(
                f"Process {processes.rank()} cannot see {run.path}. "
                "Choose an --out on a disk that all machines share."
            )
        yield


def bind_data(run: Run, experiment: Experiment, data_root: Path, corpus: Corpus) -> None:
    """Note the data, which may since have moved but must not have changed."""
    header = run.header()
    if run.state.exists() and header.get("training_digest") != corpus.training_digest:
        raise LfanError(
            f"The training or validation captions or videos have changed since {run.path} "
            "was started. Restore them to resume, or choose another --out."
        )
    write_json(
        run.path / HEADER,
        header | {"data_root": str(data_root), "training_digest": corpus.training_digest},
    )
    write_json(run.splits, corpus.membership)
    _write_config(run, experiment)


def require_same_start(run: Run, experiment: Experiment) -> None:
    """Refuse to go on from other weights than those that `start_from` now has."""
    then, now = run.header().get("start_digest"), _start_digest(experiment)
    if then and now and then != now:
        raise LfanError(
            f"The weights of start_from have changed since {run.path} was started from them. "
            "Delete that folder to train it again, or choose another --out."
        )


@contextmanager
def _held(run: Run, experiment: Experiment, data_root: Path) -> Iterator[None]:
    # The header is a run's first file, so looking in this order is safe beside another command.
    if (run.path.is_file() or any(run.path.glob("[!.]*"))) and not (run.path / HEADER).exists():
        raise LfanError(f"{run.path} exists and is not a run. Choose a new or empty folder for --out.")
    with exclusive(run.path):
        _require_resumable(run, experiment)
        for folder in (run.model, run.predictions("test").parent):
            remove_partial_files(folder)
        if not run.state.exists():
            _begin(run, experiment, data_root)
        yield


def _begin(run: Run, experiment: Experiment, data_root: Path) -> None:
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    header = {"format_version": FORMAT_VERSION, "seed": experiment.seed, "data_root": str(data_root)}
    if digest := _start_digest(experiment):
        header["start_digest"] = digest
    write_json(run.path / HEADER, header | {"versions": versions})
    _write_config(run, experiment)


def _write_config(run: Run, experiment: Experiment) -> None:
    write_text(run.config, yaml.safe_dump(experiment.plain(), sort_keys=False, allow_unicode=True))


def _require_resumable(run: Run, experiment: Experiment) -> None:
    """Until an epoch has finished there is nothing to lose, and anything may change."""
    if (run.path / HEADER).exists():
        run.header()
    if not run.state.exists():
        if run.model.exists():
            raise LfanError(
                f"{run.path} has a model but no {run.state.name} to resume. Choose another --out."
            )
        return
    changes = [
        phrase
        for key, phrase in differences(Experiment.load(run.config).plain(), experiment.plain())
        if ".".join(key.split(".")[:2]) not in FREE_ON_RESUME
    ]
    if changes:
        raise LfanError(
            f"{run.path} was started with another config: {'; '.join(changes)}. "
            "Undo the change to resume, or choose another --out."
        )
    require_same_start(run, experiment)


def _start_digest(experiment: Experiment) -> str | None:
    """None also if the weights have gone: only a run's first epoch needs them."""
    if start := experiment.start_from:
        for path in (Path(start.run, WEIGHTS), Path(start.run, MODEL_FOLDER, WEIGHTS)):
            if path.is_file():
                with path.open("rb") as file:
                    return hashlib.file_digest(file, "sha256").hexdigest()
    return None
