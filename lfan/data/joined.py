"""Constructed continuous signing: isolated signs of one split, end to end."""

import random
from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from pydantic import PositiveInt, model_validator

from lfan.config.schema import Config
from lfan.data.clips import Clip, Span
from lfan.features.store.features import FeatureReader, frame_count
from lfan.structures import Features

CACHED_BYTES = 2**28  # of signs, each of which is read for many sequences


class JoinedConfig(Config):
    """Sequences in each split, and signs in each sequence."""

    train: PositiveInt = 2000
    validation: PositiveInt = 200
    test: PositiveInt = 200
    min_signs: PositiveInt = 3
    max_signs: PositiveInt = 5

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.min_signs > self.max_signs:
            raise ValueError("`min_signs` is above `max_signs`")
        return self


def join_clips(clips: Sequence[Clip], split: str, config: JoinedConfig, reader: FeatureReader) -> list[Clip]:
    """Sequences whose caption is their signs' captions in order. Every sign is used about equally often."""
    lengths = {clip.store_id: frame_count(reader, clip.store_id) for clip in clips}
    chance = random.Random(split)
    waiting: list[Clip] = []
    sequences = []
    for number in range(getattr(config, split)):
        spans, start = [], 0
        for _ in range(chance.randint(config.min_signs, config.max_signs)):
            waiting = waiting or chance.sample(list(clips), len(clips))
            sign = waiting.pop()
            spans.append(Span(sign.captions[0], start, start + lengths[sign.store_id], sign.store_id))
            start = spans[-1].end
        name, glosses = f"{split}{number:05d}", [span.gloss for span in spans]
        sequences.append(Clip(name, name, split, [" ".join(glosses)], glosses, spans))
    return sequences


class JoinedReader:
    def __init__(self, signs: FeatureReader, sequences: Sequence[Clip]) -> None:
        self.signs = signs
        self.parts = {clip.store_id: [str(span.source) for span in clip.spans] for clip in sequences}

    def read(self, video_id: str) -> Mapping[str, Features]:
        signs = [_paired(self.signs.read(part)) for part in self.parts[video_id]]
        return {stream: _end_to_end([sign[stream].arrays() for sign in signs]) for stream in signs[0]}


def _paired(sign: Mapping[str, Features]) -> dict[str, Features]:
    """So that a sign begins at the same row of every stream."""
    length = max(len(features.values) for features in sign.values())
    return {stream: features.resampled(length) for stream, features in sign.items()}


def _end_to_end(parts: Sequence[Mapping[str, np.ndarray]]) -> Features:
    return Features(**{name: np.concatenate([part[name] for part in parts]) for name in parts[0]})
