"""A trained run with its data, or with other data, for the commands that only read it."""

import logging
from collections.abc import Sequence
from typing import NamedTuple

from lfan.config.changes import Occasion, require_allowed
from lfan.config.paths import data_root
from lfan.data.config import DataConfig
from lfan.data.corpus import Corpus, CorpusPlan, Recorded
from lfan.data.splits import read_clips
from lfan.decoding.captioner import FeatureCaptioner
from lfan.runs.building import restore_captioner
from lfan.runs.experiment import Experiment
from lfan.runs.provenance import Provenance
from lfan.runs.run import Run
from lfan.runs.saved_model import SavedModel
from lfan.runtime.devices import pick_device

log = logging.getLogger(__name__)


class OpenRun(NamedTuple):
    experiment: Experiment
    saved: SavedModel
    captioner: FeatureCaptioner  # the best epoch's, on this machine's device
    corpus: Corpus


def open_run(
    run: Run, splits: Sequence[str], overrides: Sequence[str] = (), occasion: Occasion = "evaluate"
) -> OpenRun:
    run.header()  # it says if this is no run, or one of a newer format
    experiment = run.experiment(["device=auto", *overrides], existing_store=True)
    trained_with = run.experiment()
    require_allowed(trained_with, experiment, occasion)
    saved = SavedModel.read(run.path)
    captioner = restore_captioner(saved)
    captioner.network.to(pick_device(experiment.device))

    provenance = Provenance.of_run(run)
    plan = _plan(run, trained_with, experiment, splits, provenance)
    # A report shows the validation captions of the folds, which had not learnt those clips.
    by_folds = occasion == "report" and trained_with.training.folds
    if leaks := provenance.mark_leaks(plan, ("train", "validation") if by_folds else ("train",)):
        log.warning("%s", leaks)
    corpus = plan.extract(experiment.device)
    saved.description.require_same_weights(corpus.weights)
    return OpenRun(experiment, saved, captioner, corpus)


def _plan(
    run: Run, trained_with: Experiment, experiment: Experiment, splits: Sequence[str], provenance: Provenance
) -> CorpusPlan:
    """The run's own data keeps its splits. Other data has those of its annotations, or is one new split."""
    then, now, old_root = trained_with.data, experiment.data, run.header()["data_root"]
    root = data_root(default=old_root)
    moved = str(root) != old_root
    split_of = {video_id: split for split, ids in run.membership().items() for video_id in ids}
    keep_store = (moved or now != then) and now.store in (None, then.store)
    own = Recorded(split_of, provenance.fingerprints, keep_store)

    def plan(data: DataConfig, recorded: Recorded) -> CorpusPlan:
        return CorpusPlan(data, experiment.recipe, root, run.path, splits, recorded)

    if now.drawn or (now.annotations == then.annotations and not moved):
        return plan(now, own)
    same_place = (now.videos, now.features, moved) == (then.videos, then.features, False)
    same_lists = bool(now.splits) and now.splits == then.splits
    ids = {clip.video_id for clip in read_clips(now, root)}
    if ids == split_of.keys() or (same_lists and (same_place or ids > split_of.keys())):
        as_own = plan(now, own)
        found, known = as_own.supply.fingerprints.items(), provenance.fingerprints.items()
        if not same_place and not (known and (now.videos or now.features)):
            log.warning(
                "These annotations have the run's ids, and there is no footage to compare, so they are taken "
                "for its own data."
            )
        if same_place or not known or not found.isdisjoint(known):
            return as_own
    new = now.model_copy(update={"splits": None}) if same_lists else now
    return plan(new, Recorded({}, {}, keep_store))
