"""msrvtt-mini's 850 clips as the starter sees and captions them, kept in a folder for the next run."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from subsets import DATA

import lfan
from lfan.checkpoint.finding import load_checkpoint
from lfan.features.store.folder import Store, StoreReader
from lfan.io.files import write_json

VIDEOS = DATA / "msrvtt-mini/videos"


class Clip(NamedTuple):
    fingerprint: str
    frames: np.ndarray  # [3, D]
    caption: str
    word_shares: list[tuple[str, float]]


def captioned_clips(folder: Path) -> dict[str, Clip]:
    store, file = folder / "msrvtt-mini-siglip", folder / "msrvtt-mini-captions.json"
    fingerprints = lfan.extract(VIDEOS, "siglip", store, device="cpu").fingerprints
    names = sorted(fingerprints)
    reader = StoreReader(Store(store), ["appearance"])
    features = {name: reader.read(name) for name in names}
    if not file.exists():
        starter = load_checkpoint("starter-2")
        ranked = starter.network().rank(list(features.values()), starter.description.search)
        write_json(
            file, {name: (it[0].text, it[0].word_shares) for name, it in zip(names, ranked, strict=True)}
        )
    said = json.loads(file.read_bytes())
    return {
        name: Clip(fingerprints[name], features[name]["appearance"].values, *said[name]) for name in names
    }
