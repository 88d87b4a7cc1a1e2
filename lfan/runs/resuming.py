"""Beginning a run, and deciding whether a later command may go on with it."""

import hashlib
import logging
import platform
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from importlib.metadata import version
from pathlib import Path

import yaml

from lfan.config.changes import forbidden_changes
from lfan.config.former import with_defaults_of
from lfan.data.corpus import Corpus, CorpusPlan
from lfan.io.files import exclusive, remove_partial_files, write_json, write_text
from lfan.runs.experiment import Experiment
from lfan.runs.provenance import Provenance
from lfan.runs.run import FORMAT_VERSION, HEADER, Run
from lfan.runs.saved_model import MODEL_FOLDER, WEIGHTS, read_description
from lfan.runtime import processes
from lfan.runtime.errors import LfanError

LIBRARIES = ("lfan", "torch", "torchvision", "torch-geometric", "timm", "transformers", "av", "h5py", "numpy")
# What a run takes from outside at its start, by the key of its digest in the header.
SOURCES = {"start_digest": "weights of start_from", "word_vectors_digest": "word vectors"}

log = logging.getLogger(__name__)


def with_earlier_defaults(experiment: Experiment, run: Run | None = None) -> Experiment:
    """Where a default has changed, keep that of the run that is resumed, or of the encoder started from."""
    if run and run.state.exists() and (run.path / HEADER).exists():
        run.header()  # it refuses a newer format
        return with_defaults_of(experiment, run.started_with())
    if (start := experiment.start_from) and "encoder" in start.parts:
        with suppress(LfanError):  # `check_sources` reports it
            return with_defaults_of(experiment, read_description(start.folder))
    return experiment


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
        if not (run.path / HEADER).exists():
            raise LfanError(
                f"Process {processes.rank()} cannot see {run.path}. "
                "Choose an --out on a disk that all machines share."
            )
        yield


def bind_data(
    run: Run,
    experiment: Experiment,
    data_root: Path,
    plan: CorpusPlan,
    corpus: Corpus,
    provenance: Provenance,
) -> None:
    """Note the data, which may since have moved but must not have changed."""
    header = run.header()
    if run.state.exists() and not run.has_same_training_data(header, corpus):
        raise LfanError(
            f"The training or validation captions or videos have changed since {run.path} was started, or "
            "the weights that extract their features. Restore them to resume, or choose another --out."
        )
    header |= {"format_version": FORMAT_VERSION, "data_root": str(data_root)}
    header |= {"training_digest": corpus.training_digest, "weights_digests": corpus.weights}
    if experiment.data.teacher:
        header["teacher"] = experiment.data.teacher
    write_json(run.path / HEADER, header)
    write_json(
        run.splits, {split: [clip.video_id for clip in clips] for split, clips in plan.annotated.items()}
    )
    provenance.save(run)
    _write_config(run, experiment)


def changed_start(run: Run, experiment: Experiment, data_root: Path) -> str | None:
    """A sentence, if `start_from` or the word vectors now hold something else than at the start."""
    header = run.header()
    for key, now in _source_digests(experiment, data_root).items():
        if header.get(key, now) != now:
            return f"The {SOURCES[key]} have changed since {run.path} was started from them."
    return None


@contextmanager
def _held(run: Run, experiment: Experiment, data_root: Path) -> Iterator[None]:
    # The header is a run's first file, so looking in this order is safe beside another command.
    if (run.path.is_file() or any(run.path.glob("[!.]*"))) and not (run.path / HEADER).exists():
        raise LfanError(f"{run.path} exists and is not a run. Choose a new or empty folder for --out.")
    with exclusive(run.path):
        _require_resumable(run, experiment, data_root)
        for folder in (run.model, run.predictions("test").parent):
            remove_partial_files(folder)
        if not run.state.exists():
            run.folds.unlink(missing_ok=True)  # the settings may have changed
            _begin(run, experiment, data_root)
        yield


def _begin(run: Run, experiment: Experiment, data_root: Path) -> None:
    versions = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    header = {"format_version": FORMAT_VERSION, "seed": experiment.seed, "data_root": str(data_root)}
    header |= _source_digests(experiment, data_root)
    write_json(run.path / HEADER, header | {"versions": versions})
    _write_config(run, experiment)


def _write_config(run: Run, experiment: Experiment) -> None:
    write_text(run.config, yaml.safe_dump(experiment.plain(), sort_keys=False, allow_unicode=True))


def _require_resumable(run: Run, experiment: Experiment, data_root: Path) -> None:
    """Until the first checkpoint there is nothing to lose, and anything may change."""
    if (run.path / HEADER).exists():
        run.header()
    if not run.state.exists():
        if run.model.exists():
            raise LfanError(
                f"{run.path} has a model but no {run.state.name} to resume. Choose another --out."
            )
        return
    if changes := forbidden_changes(run.started_with(), experiment, "resume"):
        raise LfanError(
            f"{run.path} was started with another config: {'; '.join(changes.values())}. "
            "Undo the change to resume, or choose another --out."
        )
    if run.history.exists() and experiment.training.epochs < (finished := len(run.epoch_seconds())):
        raise LfanError(f"{run.path} has {finished} epochs. Raise training.epochs, or choose another --out.")
    if changed := changed_start(run, experiment, data_root):
        log.warning("%s It goes on from the old ones. For the new, choose another --out.", changed)


def _source_digests(experiment: Experiment, data_root: Path) -> dict[str, str]:
    """Of the files that are there. A run needs them only at its start, so they may have gone since."""
    files = []
    if start := experiment.start_from:
        files += [("start_digest", start.folder / folder / WEIGHTS) for folder in (MODEL_FOLDER, "")]
    if vectors := experiment.text.word_vectors:
        files.append(("word_vectors_digest", data_root / Path(vectors).expanduser()))
    return {key: _digest(path) for key, path in files if path.is_file()}


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
