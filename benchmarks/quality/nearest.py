"""The simple alternative on msrvtt-stills: the consensus caption of each clip's nearest training clips.

    python benchmarks/quality/nearest.py STORE PREDICTIONS.json

It reads a store that an experiment in experiments/msrvtt-stills/ fills. The number of neighbours and the
streams' weights are chosen on validation, and the test captions are written for `lfan compare`.
"""

import json
import sys
from pathlib import Path

import h5py
import numpy as np
from subsets import captions_of

import lfan
from lfan.metrics.cider import Rarity, agreement
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.training.lessons import most_agreed

NEIGHBOURS = {10, 20, 40}
STREAMS = ("appearance", "motion", "regions")
WEIGHTS = [(1, 1, 1), (0, 1, 0), (0.5, 1, 0), (0.5, 1, 0.25), (0.5, 1, 0.5)]  # of those that the store has
CAPTIONS_EACH = 5  # of a neighbour: those that agree most with its others


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def mean_features(stream: Path) -> dict[str, np.ndarray]:
    means = {}
    for shard in sorted(stream.glob("*.h5")):
        with h5py.File(shard) as file:
            videos = np.split(file["values"][:].astype(np.float32), file["offsets"][1:-1])
            for name, values in zip(file["ids"].asstr(), videos, strict=True):
                means[name] = values.reshape(-1, values.shape[-1]).mean(axis=0)
    return means


store, out = map(Path, sys.argv[1:])
splits = {split: captions_of("msrvtt-stills", split) for split in ("train", "validate", "test")}
keys = {}
for stream in filter(lambda name: (store / name).exists(), STREAMS):
    by_name = mean_features(store / stream)
    means = {split: unit(np.stack([by_name[name] for name in clips])) for split, clips in splits.items()}
    keys |= {(split, stream): unit(it - means["train"].mean(axis=0)) for split, it in means.items()}

vocabulary = Vocabulary.build((text for texts in splits["train"].values() for text in texts), TextConfig())
captions = [[vocabulary.encode(text, 26) for text in texts] for texts in splits["train"].values()]
rarity = Rarity.of(captions)
captions = most_agreed(captions, CAPTIONS_EACH, rarity)


def predict(split: str, neighbours: int, weights: tuple[float, ...]) -> dict[str, str]:
    streams = [it for it in zip(STREAMS, weights, strict=True) if (split, it[0]) in keys]
    similarity = sum(weight * keys[split, stream] @ keys["train", stream].T for stream, weight in streams)
    found = {}
    for name, row in zip(splits[split], similarity, strict=True):
        group = [caption for nearest in np.argsort(-row)[:neighbours] for caption in captions[nearest]]
        found[name] = vocabulary.decode(group[agreement([group], rarity)[0].argmax()][:-1])
    return found


def validation_score(neighbours: int, weights: tuple[float, ...]) -> float:
    return lfan.score(predict("validate", neighbours, weights), splits["validate"], meteor=False)["CIDEr"]


tried = {(20, weights): validation_score(20, weights) for weights in WEIGHTS}
_, weights = max(tried, key=tried.__getitem__)
tried |= {(neighbours, weights): validation_score(neighbours, weights) for neighbours in NEIGHBOURS - {20}}
for (neighbours, weights), score in tried.items():
    print(f"{neighbours} neighbours, weights {weights}: validation CIDEr {score:.1f}")
out.write_text(json.dumps(predict("test", *max(tried, key=tried.__getitem__))))
