"""Two ways to caption without learning: one sentence for all clips, and the nearest clips' sentences."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count

import numpy as np

from lfan.data.clips import Clip
from lfan.data.sampling import spread
from lfan.features.store.features import FeatureReader
from lfan.metrics.cider import Cider, Rarity, Tokens, agreement
from lfan.metrics.scripts import spaced
from lfan.structures import Features
from lfan.text.splitting import Splitter

# These bound the time on a large data set.
CONSTANT_CANDIDATES, CONSTANT_JUDGES, MOST_VOTERS, QUERIES_AT_ONCE = 300, 200, 120, 128
KEYS_AT_ONCE = 256
ORDERED_PARTS = 3

Views = dict[str, np.ndarray]  # a clip as one vector, in several ways


class Sentences:
    """Training captions, compared by CIDEr-D whatever the model's tokenizer."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        ids, splitter = defaultdict[str, int](count().__next__), Splitter()
        self.tokens: Callable[[str], Tokens] = cache(
            lambda text: [ids[it] for it in splitter.split(spaced(text))]
        )
        self.clips = clips
        self.rarity = Rarity.of([list(map(self.tokens, clip.captions)) for clip in clips])

    def best_constant(self) -> str:
        """The caption that suits the other training clips best."""
        judges = spread(self.clips, CONSTANT_JUDGES)
        candidates = spread(
            [(clip, text) for clip in self.clips for text in clip.captions], CONSTANT_CANDIDATES
        )
        cider = Cider([list(map(self.tokens, clip.captions)) for clip in judges], self.rarity)

        def merit(candidate: tuple[Clip, str]) -> float:
            others = [number for number, clip in enumerate(judges) if clip is not candidate[0]] or [0]
            return float(cider.scores([self.tokens(candidate[1])] * len(others), others).mean())

        return max(candidates, key=merit)[1]

    def consensus(self, neighbours: np.ndarray) -> list[str]:
        """For each row of clip numbers, nearest first, the caption that their others agree with most."""
        chosen = []
        for first in range(0, len(neighbours), QUERIES_AT_ONCE):
            groups = [
                [text for at in row for text in spread(self.clips[at].captions, MOST_VOTERS // len(row))]
                for row in neighbours[first : first + QUERIES_AT_ONCE]
            ]
            scores = agreement([list(map(self.tokens, group)) for group in groups], self.rarity)
            chosen += [group[of_group.argmax()] for group, of_group in zip(groups, scores, strict=True)]
        return chosen


def views_of(clips: Sequence[Clip], reader: FeatureReader) -> dict[str, Views]:
    """By clip: each stream's mean over time, and its change from the first third to the last."""
    return {clip.video_id: _views(reader.read(clip.store_id)) for clip in clips}


def nearest_clips(
    known: Sequence[Views], asked: Sequence[Views], views: Sequence[str], most: int
) -> np.ndarray:
    """[asked, most], by the sum of cosines over `views`, each centred on the known clips' mean."""
    centres = {view: sum(each[view] for each in known) / len(known) for view in views}

    def joined(clips: Sequence[Views]) -> np.ndarray:
        return np.hstack([_unit(np.stack([each[view] for each in clips]) - centres[view]) for view in views])

    queries = joined(asked)
    nearest, cosines = np.empty((len(asked), 0), int), np.empty((len(asked), 0), queries.dtype)
    for first in range(0, len(known), KEYS_AT_ONCE):  # all at once would copy every clip's views thrice
        keys = joined(known[first : first + KEYS_AT_ONCE])
        nearest = np.hstack([nearest, np.tile(first + np.arange(len(keys)), (len(asked), 1))])
        cosines = np.hstack([cosines, queries @ keys.T])
        best = np.argsort(-cosines, kind="stable")[:, :most]
        nearest, cosines = (np.take_along_axis(each, best, axis=1) for each in (nearest, cosines))
    return nearest


def _views(streams: Mapping[str, Features]) -> Views:
    views = Views()
    for name, features in streams.items():
        frames = features.values.astype(np.float32)
        if features.mask is not None:
            frames = (frames * features.mask[..., None]).sum(axis=1) / features.mask.sum(axis=1).clip(min=1)[
                :, None
            ]
        part = max(1, len(frames) // ORDERED_PARTS)
        views |= {
            name: frames.mean(axis=0),
            f"change of {name}": (frames[-part:] - frames[:part]).mean(axis=0),
        }
    return views


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(min=1e-12)
