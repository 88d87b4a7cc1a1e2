"""Captioning and scoring one split."""

import random
from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lfan.data.clips import Clip
from lfan.data.corpus import Corpus
from lfan.data.formats.records import split_name
from lfan.decoding.captioner import FeatureCaptioner
from lfan.features.store.features import FeatureReader
from lfan.metrics.scorer import Scores
from lfan.runs.experiment import Experiment
from lfan.runs.opening import open_run
from lfan.runs.run import Run
from lfan.runtime import processes
from lfan.runtime.errors import if_out_of_memory
from lfan.runtime.memory import reusing_memory
from lfan.runtime.progress import track


@dataclass(frozen=True)
class Evaluation:
    """`scores` also counts any `skipped_videos`, and any `leaked_videos`, which were trained on."""

    captions: dict[str, str]
    scores: Scores


@processes.together()
def evaluate_run(
    run: str | Path, split: str, overrides: Sequence[str], *, shuffle_features: bool, meteor: bool
) -> Evaluation:
    split = split_name(split, "--split")
    experiment, _, captioner, corpus = open_run(Run(Path(run)), [split], overrides)
    if shuffle_features:
        corpus = replace(corpus, splits={split: _with_others_features(corpus.splits[split])})
    return evaluate_split(captioner, corpus, split, experiment, meteor)


def evaluate_split(
    captioner: FeatureCaptioner, corpus: Corpus, split: str, experiment: Experiment, meteor: bool = True
) -> Evaluation:
    captions = predict(captioner, corpus.splits[split], corpus.reader, experiment)
    return scored(captions, corpus, split, experiment, meteor)


def scored(
    captions: Mapping[str, str], corpus: Corpus, split: str, experiment: Experiment, meteor: bool
) -> Evaluation:
    """`captions` may be of other splits too."""
    clips = corpus.splits[split]
    captions = {clip.video_id: captions[clip.video_id] for clip in clips}
    scores = processes.on_main(lambda: experiment.scorer(clips).all_scores(captions, with_meteor=meteor))
    return Evaluation(captions, scores | corpus.caveats[split])


def predict(
    captioner: FeatureCaptioner,
    clips: Sequence[Clip],
    reader: FeatureReader,
    experiment: Experiment,
    by_id: bool = True,
) -> dict[str, str]:
    """Each process captions its share of the clips, and all get the whole.

    `by_id` keeps a clip from retrieving the entry of its name.
    """
    own, size, captions = processes.own_share(clips), experiment.training.evaluation_batch, dict[str, str]()
    with reusing_memory(captioner.device), if_out_of_memory("Lower training.evaluation_batch."):
        for first in track(range(0, len(own), size), "Captioning"):
            batch = own[first : first + size]
            ids = [clip.video_id for clip in batch]
            ranked = captioner.rank(
                [reader.read(clip.store_id) for clip in batch], experiment.search, ids * by_id
            )
            captions |= {video_id: best.text for video_id, (best, *_) in zip(ids, ranked, strict=True)}
    everyones = ChainMap(*processes.gather(captions))
    return {clip.video_id: everyones[clip.video_id] for clip in clips}


def _with_others_features(clips: Sequence[Clip]) -> list[Clip]:
    """Passing features along a shuffled ring leaves no clip with its own."""
    ring = random.Random(0).sample(list(clips), len(clips))
    others = [ring[-1], *ring[:-1]]
    return [
        replace(clip, file_stem=other.file_stem, interval=other.interval)
        for clip, other in zip(ring, others, strict=True)
    ]
