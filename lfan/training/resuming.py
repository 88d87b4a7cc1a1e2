"""Beginning a run, and deciding whether a later command may go on with it."""

import hashlib
import platform
from collections.abc import Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import version
from inspect import isfunction
from pathlib import Path

from pydantic import TypeAdapter

from lfan.checkpoint.model_folder import MODEL_FOLDER, WEIGHTS, read_description
from lfan.checkpoint.run_folder import Run
from lfan.config.changes import forbidden_changes
from lfan.config.plain_yaml import dump_yaml
from lfan.data.manifest import Dataset, Manifest
from lfan.data.plan import DataPlan
from lfan.features.extractors import EXTRACTORS
from lfan.io.files import exclusive, reading, remove_partial_files, write_json, write_text
from lfan.metrics import SCORERS
from lfan.models.decoders import DECODERS
from lfan.models.encoders import ENCODERS
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from lfan.training.objectives.table import OBJECTIVES

LIBRARIES = ("lfan", "torch", "torchvision", "torch-geometric", "timm", "transformers", "av", "h5py", "numpy")
# What a run takes from outside, by the key of its digest in the header.
SOURCES = {
    "start_digest": "weights of start_from",
    "word_vectors_digest": "word vectors",
    "plugins_digest": "plug-ins",
}


def with_earlier_revision(experiment: Experiment, run: Run) -> Experiment:
    """A resumed run keeps the commit of its pretrained decoder, which may have newer ones by now."""
    with suppress(LfanError):  # it may have no whole model yet, and resuming writes that again
        if revision := getattr(read_description(run.model).model.decoder, "revision", None):
            return experiment.model_copy(update={"model": experiment.model.at_revision(revision)})
    return experiment


@contextmanager
def holding(run: Run, experiment: Experiment, data_root: Path) -> Iterator[None]:
    """Hold the folder for one command, having checked that this experiment may write to it."""
    with _held(run, experiment, data_root) if processes.is_main() else nullcontext():
        processes.wait()
        if not run.exists():
            raise LfanError(
                f"Process {processes.rank()} cannot see {run.path}. "
                "Choose an --out on a disk that all machines share."
            )
        yield


def bind_data(run: Run, experiment: Experiment, data_root: Path, plan: DataPlan, dataset: Dataset) -> None:
    """Note the data, which may since have moved but must not have changed."""
    if run.state.exists() and not run.has_same_training_data(dataset):
        raise LfanError(
            f"The training or validation captions or videos have changed since {run.path} was started, or "
            "the weights that extract their features. Restore them to resume, or choose another --out."
        )
    if not run.is_finished(dataset):  # scores are always of the manifest beside them
        run.metrics.unlink(missing_ok=True)
    noted = {"training_digest": dataset.training_digest, "weights_digests": dataset.weights}
    teacher = {"teacher": experiment.data.teacher} if experiment.data.teacher else {}
    run.write_header(run.header() | {"data_root": str(data_root)} | noted | teacher)
    run.note_precisions({f"features.{name}": it for name, it in dataset.precisions.items()})
    write_json(run.splits, {split: [it.video_id for it in clips] for split, clips in plan.annotated.items()})
    write_json(run.videos, TypeAdapter(Manifest).dump_python(dataset, exclude_defaults=True))
    _write_config(run, experiment)


def require_same_sources(
    run: Run, experiment: Experiment, data_root: Path, keys: Collection[str] = SOURCES
) -> None:
    header = run.header()
    for key, now in _source_digests(experiment, data_root).items():
        if key in keys and header.get(key, now) != now:
            raise LfanError(
                f"The {SOURCES[key]} have changed since {run.path} was started with them. Restore them to "
                "go on with it. To train with the new ones, delete that folder or choose another --out."
            )


def require_usable(run: Run, experiment: Experiment, data_root: Path) -> None:
    """Whether this experiment may begin or go on in the run's folder. It writes nothing."""
    _refuse_other_folders(run)
    if run.exists():
        run.header()  # it refuses a newer format
    if run.state.exists():
        _require_resumable(run, experiment, data_root)
    elif run.model.exists():
        raise LfanError(f"{run.path} has a model but no {run.state.name} to resume. Choose another --out.")


def _refuse_other_folders(run: Run) -> None:
    # The header is a run's first file, so looking in this order is safe beside another command.
    if (run.path.is_file() or any(run.path.glob("[!.]*"))) and not run.exists():
        raise LfanError(f"{run.path} exists and is not a run. Choose a new or empty folder for --out.")


@contextmanager
def _held(run: Run, experiment: Experiment, data_root: Path) -> Iterator[None]:
    _refuse_other_folders(run)  # before a lock is put there
    with exclusive(run.path):
        require_usable(run, experiment, data_root)
        if (
            not run.state.exists()
        ):  # until the first checkpoint there is nothing to lose, and anything may change
            _begin(run, experiment, data_root)
        for folder in (run.model, run.predictions("test").parent):
            remove_partial_files(folder)
        yield


def _begin(run: Run, experiment: Experiment, data_root: Path) -> None:
    run.folds.unlink(missing_ok=True)
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    header = {"seed": experiment.seed, "data_root": str(data_root), "versions": versions}
    run.write_header(header | _source_digests(experiment, data_root))
    _write_config(run, experiment)


def _write_config(run: Run, experiment: Experiment) -> None:
    write_text(run.config, dump_yaml(experiment.plain()))


def _require_resumable(run: Run, experiment: Experiment, data_root: Path) -> None:
    earlier = Experiment.of_run(run)
    if changes := forbidden_changes(earlier, experiment, "resume"):
        raise LfanError(
            f"{run.path} was started with another config: {'; '.join(changes.values())}. "
            "Undo the change to resume, or choose another --out."
        )
    if experiment.training.epochs < (finished := len(run.epochs())):
        raise LfanError(f"{run.path} has {finished} epochs. Raise training.epochs, or choose another --out.")
    # The start and the word vectors were read only once, so training can go on without them. But old scores
    # must not pass for those of new ones, and an adapted model is built anew from its start.
    then, now = earlier.training, experiment.training
    goes_on = not run.metrics.exists() or (then.epochs, then.patience) != (now.epochs, now.patience)
    is_adapted = experiment.start_from and experiment.start_from.adapt
    require_same_sources(
        run, experiment, data_root, ["plugins_digest"] if goes_on and not is_adapted else SOURCES
    )


def _source_digests(experiment: Experiment, data_root: Path) -> dict[str, str]:
    """Of the files that are there. A run needs the first two only at its start, so they may have gone."""
    start, vectors = experiment.start_from, experiment.text.word_vectors
    files = {
        "start_digest": [start.folder / each / WEIGHTS for each in (MODEL_FOLDER, "")] if start else [],
        "word_vectors_digest": [data_root / Path(vectors).expanduser()] if vectors else [],
        "plugins_digest": _plugin_files(experiment),
    }
    digests = {key: sorted({_digest(it) for it in paths if it.is_file()}) for key, paths in files.items()}
    return {key: " ".join(each) for key, each in digests.items() if each}


def _plugin_files(experiment: Experiment) -> list[Path]:
    """Those that define its parts, whether the experiment, --plugin or an entry point brought them."""
    model, streams = experiment.model, experiment.recipe.streams if experiment.recipe else {}
    parts: list[type] = [model.kind, ENCODERS[model.encoder.type], SCORERS[experiment.scoring.type]]
    parts += [DECODERS[model.decoder.type]] if model.decoder else []
    parts += [EXTRACTORS[each.type] for each in streams.values()]
    parts += [OBJECTIVES[name] for name in experiment.objectives.active()]
    outside = [part for part in parts if not part.__module__.startswith("lfan.")]
    names = [it.__code__.co_filename for part in outside for it in vars(part).values() if isfunction(it)]
    return [*map(Path, [*names, *experiment.plugins])]


def _digest(path: Path) -> str:
    with reading(path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
