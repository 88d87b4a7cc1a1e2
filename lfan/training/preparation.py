"""Everything that `train` and `sweep` find out before the long work."""

import logging
from pathlib import Path

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.provenance import trained_on
from lfan.data.leaks import Identity, find_leaks, identify
from lfan.data.manifest import Dataset, Manifest, describe_leaks
from lfan.data.plan import DataPlan, Recorded
from lfan.features.digests import weights_digests
from lfan.features.recipe import Recipe
from lfan.features.store.features import frame_count
from lfan.kinds.config import ModelConfig
from lfan.kinds.corpus.entries import read_entries
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.text.word_vectors import locate_word_vectors
from lfan.training.experiment import Experiment
from lfan.training.initial import lesson_clips, random_model
from lfan.training.lessons import require_room
from lfan.training.start_from import copy_parts

log = logging.getLogger(__name__)


def plan_data(experiment: Experiment, root: Path, folder: Path, resumed: Manifest | None = None) -> DataPlan:
    """Read the captions, find their videos, and refuse leaks. A `resumed` run keeps what it recorded."""
    kind, resumed = experiment.model.kind, resumed or Manifest()
    recorded = Recorded(fingerprints=resumed.fingerprints)
    plan = DataPlan(experiment.data, experiment.recipe, root, folder, recorded=recorded)
    if kind.uses_corpus:
        plan.entries = read_entries(experiment.caption_corpus, root, plan, kind.corpus_has_clips)
    if experiment.recipe is None:
        log.info("These features come with no recipe, so the model will not caption raw video.")

    # After cross-validation, a model is trained on the validation clips too.
    learnt = ["train", "validation"] if experiment.training.folds else ["train"]
    learnt += ["test"] if experiment.data.learn_test else []
    known = resumed.trained_on or _to_be_learnt(experiment, plan, learnt)  # its start may be gone by now
    plan.note_leaks(known, held_out=[split for split in plan.splits if split not in learnt])
    if plan.leaks and not experiment.data.allow_leaks:
        start = f", here or in {experiment.start_from.run}" if experiment.start_from else ""
        raise LfanError(
            f"{describe_leaks(plan.leaks)} Take them out of one side{start}. To go on, with their count "
            "beside the scores, set data.allow_leaks=true."
        )
    return plan


def check_sources(experiment: Experiment, plan: DataPlan, root: Path) -> None:
    """For a new run: whether its captions, word vectors and start will do. That extracts only one video."""
    if experiment.model.decoder:
        require_room(lesson_clips(experiment, plan), experiment.text)
    if experiment.text.word_vectors:
        locate_word_vectors(experiment.text.word_vectors, root)
    if not (start := experiment.start_from):
        return
    Checkpoint.read(start.folder)
    if start.adapt:  # `inherit` checks it, and that needs every training clip
        return
    if experiment.data.skip_missing:  # the vocabulary and glosses then depend on which videos can be read
        start = start.model_copy(update={"parts": [part for part in start.parts if part == "encoder"]})
    if (preview := plan.preview(experiment.device)) and (model := random_model(experiment, preview)).learner:
        copy_parts(start, model.checkpoint, model.learner)


def check_features(dataset: Dataset, model: ModelConfig) -> None:
    """Read the held-out clips once. A broken or overlong one would otherwise fail only after training."""
    max_frames = getattr(model.encoder, "max_frames", None) if model.settings.encodes_frames else None
    clips = [it for split, clips in dataset.splits.items() if max_frames or split != "train" for it in clips]
    frames, longest = max(
        (frame_count(dataset.reader, clip.store_id), clip.video_id)
        for clip in track(clips, "Checking features")
    )
    if max_frames and frames > max_frames:
        raise LfanError(f"model.encoder.max_frames is {max_frames}, but {longest!r} has {frames}. Raise it.")


def require_present_weights(dataset: Dataset, recipe: Recipe) -> None:
    """A new model of features from other weights than the recipe's could caption no video."""
    for stream, digest in weights_digests(recipe, dataset.weights).items():
        if digest != dataset.weights[stream]:
            raise LfanError(
                f"The store's {stream!r} features were extracted with other weights than the recipe names "
                "now. Restore those weights, or choose another data.store."
            )


def _to_be_learnt(experiment: Experiment, plan: DataPlan, splits: list[str]) -> list[Identity]:
    """The clips of `splits`, the caption corpus, and all that the start was trained on."""
    start, reads_clips = experiment.start_from, not experiment.caption_corpus.text_only
    own = plan.identities(splits) if reads_clips or experiment.model.kind.corpus_has_clips else []
    # The clips that a model is adapted to may well have the names of its entries.
    is_there = start and start.folder.exists()
    inherited = trained_on(start.folder, by_name=not start.adapt) if start and is_there else []
    if (
        experiment.training.folds
        and not experiment.data.allow_leaks
        and (known := find_leaks(own, inherited))
    ):
        raise LfanError(
            f"The model to start from has already learnt {some_of(known)}, so validating on them would be no "
            "fair test. Start from the model that it started from, with all the clips, or give only new ones."
        )
    every = [*own, *(identify(entry, plan.id_map) for entry in plan.entries), *inherited]
    return list({repr(each): each for each in every}.values())
