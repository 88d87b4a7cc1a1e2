"""Captions that a person has corrected, which a model gives word for word for those clips and their copies.

A copy is known by its pixels. A backbone's features won't do: compression moves them further than a change
in what happens before a fixed camera does.
"""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from lfan.io.files import read_json_as, write_json
from lfan.io.tensors import reading_arrays, write_tensors
from lfan.structures import Features, StreamShape

CORRECTIONS, THUMBNAILS = "corrections.json", "corrections.safetensors"
FRAMES, SIDE = 3, 32
STREAM, SHAPE = "corrections_thumbnails", StreamShape(3, "tokens")
RECIPE = {"frames": FRAMES, "streams": {STREAM: {"type": "pixels", "size": SIDE}}}
# How far any one value of a copy may lie from the clip's, in standard deviations of the picture.
REACH = 0.5


@dataclass(frozen=True)
class Corrections:
    """Both tables go by the digest of a clip's content, oldest first.

    A clip's `thumbnails` [trims, FRAMES, 3 × SIDE × SIDE] are those of ever later parts of it, as bytes.
    """

    captions: Mapping[str, str] = field(default_factory=dict)
    thumbnails: Mapping[str, np.ndarray] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.captions)

    def joined(self, newer: Self) -> Self:
        kept = {content: text for content, text in self.captions.items() if content not in newer.captions}
        return type(self)(kept | dict(newer.captions), {**self.thumbnails, **newer.thumbnails})

    def caption_of(self, video: Mapping[str, Features]) -> str | None:
        """That of the nearest clip of which this is a copy, or the newest of several."""
        if STREAM not in video:
            return None
        seen = as_bytes(video[STREAM]).astype(np.int16)
        reach, found = REACH * seen.std(axis=1).mean(), None
        for content, caption in self.captions.items():
            known = self.thumbnails[content]
            # One frame rules out nearly every clip, for a third of the work.
            if _distance(seen[:1], known[:, :1]) <= reach and (distance := _distance(seen, known)) <= reach:
                reach, found = distance, caption
        return found

    def digest(self) -> bytes:
        return hashlib.sha256(json.dumps(list(self.captions.items())).encode()).digest()

    def write(self, folder: Path) -> None:
        write_tensors(folder / THUMBNAILS, self.thumbnails)
        write_json(folder / CORRECTIONS, self.captions)

    @classmethod
    def read(cls, folder: Path) -> Self:
        if not (folder / CORRECTIONS).exists() and not (folder / THUMBNAILS).exists():
            return cls()
        captions = read_json_as(folder / CORRECTIONS, dict[str, str])
        with reading_arrays(folder / THUMBNAILS) as held:
            thumbnails = {content: held[content] for content in captions}
            if any(len(it) < 2 or it.shape[1:] != (FRAMES, 3 * SIDE**2) for it in thumbnails.values()):
                raise ValueError("its thumbnails have another shape")
        return cls(captions, thumbnails)


def as_bytes(thumbnails: Features) -> np.ndarray:
    """[FRAMES, 3 × SIDE × SIDE]."""
    return (255 * thumbnails.values.astype(np.float32)).round().astype(np.uint8).reshape(FRAMES, -1)


def _distance(seen: np.ndarray, known: np.ndarray) -> int:
    """The worst value's, in the worst frame. A trimmed copy's frame may fall between two known ones."""
    low, high = np.minimum(known[:-1], known[1:]), np.maximum(known[:-1], known[1:])
    return int(np.maximum(low - seen, seen - high).max(axis=2, initial=0).min(axis=0).max())
