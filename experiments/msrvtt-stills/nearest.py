"""The simple alternative to a run: the consensus caption of each clip's nearest training clips.

    python experiments/msrvtt-stills/nearest.py RUN PREDICTIONS.json

It reads the run's features and captions. The number of neighbours and the streams' weights are chosen on
validation, and the test captions are written for `lfan compare`.
"""

import json
import sys
from pathlib import Path

import numpy as np

from lfan.data.splits import SPLITS
from lfan.metrics.cider import Rarity, agreement
from lfan.runs.opening import open_run
from lfan.runs.run import Run
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.training.lessons import most_agreed

NEIGHBOURS = (10, 20, 40)
WEIGHTS = [(1, 1, 1), (0, 1, 0), (0.5, 1, 0), (0.5, 1, 0.25)]  # of appearance, motion and regions
CAPTIONS_EACH = 5  # of a neighbour: those that agree most with its others


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


run, out = sys.argv[1:]
experiment, _, _, corpus = open_run(Run(Path(run)), SPLITS)
means = {}
for split, clips in corpus.splits.items():
    videos = [corpus.reader.read(clip.store_id) for clip in clips]
    for stream in ("appearance", "motion", "regions"):
        rows = [video[stream].values.reshape(-1, video[stream].shape.width) for video in videos]
        means[split, stream] = unit(np.stack([each.astype(np.float32).mean(axis=0) for each in rows]))
keys = {
    (split, stream): unit(it - means["train", stream].mean(axis=0)) for (split, stream), it in means.items()
}

vocabulary = Vocabulary.build(
    (text for clip in corpus.splits["train"] for text in clip.captions), TextConfig()
)
captions = [[vocabulary.encode(text, 26) for text in clip.captions] for clip in corpus.splits["train"]]
rarity = Rarity.of(captions)
captions = most_agreed(captions, CAPTIONS_EACH, rarity)


def predict(split: str, neighbours: int, weights: tuple[float, ...]) -> dict[str, str]:
    streams = zip(("appearance", "motion", "regions"), weights, strict=True)
    similarity = sum(weight * keys[split, stream] @ keys["train", stream].T for stream, weight in streams)
    found = {}
    for clip, row in zip(corpus.splits[split], similarity, strict=True):
        group = [caption for nearest in np.argsort(-row)[:neighbours] for caption in captions[nearest]]
        found[clip.video_id] = vocabulary.decode(group[agreement([group], rarity)[0].argmax()][:-1])
    return found


scorer, tried = experiment.scorer(corpus.splits["validation"]), {}
for weights in WEIGHTS:
    tried[20, weights] = scorer.main_score(predict("validation", 20, weights))
_, weights = max(tried, key=tried.__getitem__)
for neighbours in set(NEIGHBOURS) - {20}:
    tried[neighbours, weights] = scorer.main_score(predict("validation", neighbours, weights))
for (neighbours, weights), score in tried.items():
    print(f"{neighbours} neighbours, weights {weights}: validation CIDEr {score:.1f}")
Path(out).write_text(json.dumps(predict("test", *max(tried, key=tried.__getitem__))))
