"""Captioning and scoring one split."""

import logging
import random
from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lfan.config.paths import data_root
from lfan.config.schema import differences
from lfan.data.annotations.records import split_name
from lfan.data.clips import Clip
from lfan.decoding.search import SearchConfig
from lfan.inference.predict import caption_features
from lfan.inference.saved_model import SavedModel
from lfan.metrics.scorer import Scores
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.store.features import FeatureReader
from lfan.training.corpus import Corpus, CorpusPlan
from lfan.training.experiment import Experiment
from lfan.training.run import Run

OVERRIDABLE = ("data.", "search.", "scoring.", "device", "training.evaluation_batch")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluation:
    """`scores` also holds `skipped_videos`, a count, when `data.skip_missing` left any out."""

    captions: dict[str, str]
    scores: Scores


@processes.together()
def evaluate(
    run: str | Path,
    split: str = "test",
    overrides: Sequence[str] = (),
    *,
    shuffle_features: bool = False,
    meteor: bool = True,
) -> Evaluation:
    """Caption and score a split with the run's best checkpoint. The run's own results stay as they are.

    `overrides` may change the data, the search and the device. `shuffle_features` gives each clip another
    clip's features, which shows how much of the score comes from the video.
    """
    split = split_name(split, "--split")
    experiment, model, corpus = open_run(Run(Path(run)), [split], overrides)
    if shuffle_features:
        corpus = replace(corpus, splits={split: _with_others_features(corpus.splits[split])})
    return evaluate_split(model, corpus, split, experiment, meteor)


def open_run(
    run: Run, splits: Sequence[str], overrides: Sequence[str] = ()
) -> tuple[Experiment, SavedModel, Corpus]:
    """A run's config, its best model on this machine's device, and the data of some splits."""
    root = data_root(default=run.header()["data_root"])
    experiment = run.experiment(["device=auto", *overrides])
    for key, _ in differences(Experiment.load(run.config).plain(), experiment.plain()):
        if not key.startswith(OVERRIDABLE):
            raise LfanError(f"{key} was fixed by training. Evaluation can override: {', '.join(OVERRIDABLE)}")
    model = SavedModel.load(run.path)
    model.network.to(pick_device(experiment.device)).eval()
    recorded = {video_id: split for split, ids in run.membership().items() for video_id in ids}
    plan = CorpusPlan(experiment, root, run.path, splits, recorded)
    held_out = [video_id for split, ids in plan.membership.items() if split != "train" for video_id in ids]
    if seen := [video_id for video_id in held_out if recorded.get(video_id) == "train"]:
        log.warning(
            "The model was trained on videos with these ids, so this is no fair test: %s.", some_of(seen)
        )
    return experiment, model, plan.extract()


def evaluate_split(
    model: SavedModel, corpus: Corpus, split: str, experiment: Experiment, meteor: bool = True
) -> Evaluation:
    clips = corpus.splits[split]
    captions = predict(model, clips, corpus.reader, experiment.search, experiment.training.evaluation_batch)
    scores = processes.on_main(lambda: experiment.scorer(clips).all_scores(captions, with_meteor=meteor))
    if skipped := corpus.skipped[split]:
        scores["skipped_videos"] = len(skipped)
    return Evaluation(captions, scores)


def predict(
    model: SavedModel, clips: Sequence[Clip], reader: FeatureReader, search: SearchConfig, batch_size: int
) -> dict[str, str]:
    """Each process captions its share of the clips, and all get the whole."""
    own, captions = processes.own_share(clips), dict[str, str]()
    for first in track(range(0, len(own), batch_size), "Captioning"):
        batch = own[first : first + batch_size]
        videos, ids = [reader.read(clip.file_stem) for clip in batch], [clip.video_id for clip in batch]
        captions.update(zip(ids, caption_features(model, videos, search, ids), strict=True))
    everyones = ChainMap(*processes.gather(captions))
    return {clip.video_id: everyones[clip.video_id] for clip in clips}


def _with_others_features(clips: Sequence[Clip]) -> list[Clip]:
    """Passing features along a shuffled ring leaves no clip with its own."""
    ring = random.Random(0).sample(list(clips), len(clips))
    return [replace(clip, file_stem=ring[place - 1].file_stem) for place, clip in enumerate(ring)]
