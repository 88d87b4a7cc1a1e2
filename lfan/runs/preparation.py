"""Everything that `train` and `sweep` find out before the long work."""

import logging
from pathlib import Path

from lfan.data.corpus import Corpus, CorpusPlan, Recorded
from lfan.features.store.features import frame_count
from lfan.retrieval.caption_corpus import read_entries
from lfan.runs.experiment import Experiment
from lfan.runs.initial_model import random_model
from lfan.runs.provenance import Provenance
from lfan.runs.run import Run
from lfan.runs.saved_model import SavedModel
from lfan.runs.start_from import copy_parts
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.text.word_vectors import locate_word_vectors

log = logging.getLogger(__name__)


def plan_data(
    experiment: Experiment, root: Path, folder: Path, run: Run | None = None
) -> tuple[CorpusPlan, Provenance]:
    """Read the captions, find their videos, and refuse leaks. `run` may have recorded both before."""
    recorded = (
        Provenance.of_run(run).fingerprints if run and run.state.exists() and run.videos.exists() else {}
    )
    plan = CorpusPlan(
        experiment.data, experiment.recipe, root, folder, recorded=Recorded(fingerprints=recorded)
    )
    if experiment.model.corpus_stream:
        with_training = bool(experiment.model.concepts)
        plan.entries = read_entries(experiment.caption_corpus, root, plan, with_training)
    if experiment.recipe is None:
        log.info("These features come with no recipe, so the model will not caption raw video.")
    provenance = Provenance.of_plan(experiment, plan, run)
    if experiment.training.folds:
        provenance = provenance.with_validation(plan)
    provenance.refuse_leaks(plan, experiment)
    return plan, provenance


def check_sources(experiment: Experiment, plan: CorpusPlan, root: Path) -> None:
    """Whether the word vectors exist and `start_from` fits. That takes the features of only one video."""
    if experiment.text.word_vectors:
        locate_word_vectors(experiment.text.word_vectors, root)
    if not (start := experiment.start_from):
        return
    SavedModel.read(start.folder)
    if start.adapt:  # `inherit` checks it, and that needs every training clip
        return
    if experiment.data.skip_missing:  # the vocabulary and glosses then depend on which videos can be read
        start = start.model_copy(update={"parts": [part for part in start.parts if part == "encoder"]})
    if (preview := plan.preview(experiment.device)) and (model := random_model(experiment, preview)).learner:
        copy_parts(start, model.saved, model.learner)


def check_features(experiment: Experiment, corpus: Corpus) -> None:
    """Read the held-out clips once. A broken or overlong one would otherwise fail only after training."""
    limit = None if experiment.model.bridged else getattr(experiment.model.encoder, "max_frames", None)
    clips = [clip for split, clips in corpus.splits.items() if limit or split != "train" for clip in clips]
    frames, longest = max(
        (frame_count(corpus.reader, clip.store_id), clip.video_id)
        for clip in track(clips, "Checking features")
    )
    if limit and frames > limit:
        raise LfanError(f"model.encoder.max_frames is {limit}, but {longest!r} has {frames}. Raise it.")
