"""An experiment's `caption_corpus` section: captions that need no video, and their keys."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import PositiveInt

from lfan.config.paths import data_path
from lfan.config.schema import Config
from lfan.data.annotations.records import read_records
from lfan.data.clips import Clip, group_by_video
from lfan.extraction.caption_keys import CaptionEmbedder
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


class CaptionCorpusConfig(Config):
    """An entry is the captions that share an id."""

    annotations: str | list[str] | None = None  # relative to LFAN_DATA; None is the training split
    text_only: bool = False  # train on the entries, in place of the training split
    captions_per_key: PositiveInt = 20
    cache: str = "stores/caption-keys"  # relative to the working folder


def read_entries(
    config: CaptionCorpusConfig, root: Path, encoding: str, annotated: Mapping[str, list[Clip]]
) -> list[Clip]:
    """Entries with the id of a validation or test video are left out."""
    files = [config.annotations] if isinstance(config.annotations, str) else config.annotations or []
    paths = [data_path(root, name, "caption_corpus.annotations") for name in files]
    entries = group_by_video(record for path in paths for record in read_records(path, encoding))
    held_out = {clip.video_id for split, clips in annotated.items() if split != "train" for clip in clips}
    if dropped := [entry.video_id for entry in entries if entry.video_id in held_out]:
        log.info("Left %d held-out videos out of the caption corpus: %s.", len(dropped), some_of(dropped))
    entries = [entry for entry in entries if entry.video_id not in held_out] if files else annotated["train"]
    if len(entries) < 2:
        raise LfanError(
            f"The caption corpus has {len(entries)} entries outside the validation and test splits, and "
            "retrieval needs at least two. Add to caption_corpus.annotations."
        )
    return entries


def embed_entries(entries: Sequence[Clip], captions_per_key: int, embedder: CaptionEmbedder) -> np.ndarray:
    """[entries, D]. The captions are spread evenly, since some files sort them."""
    groups = []
    for entry in entries:
        count = min(captions_per_key, len(entry.captions))
        groups.append([entry.captions[at * len(entry.captions) // count] for at in range(count)])
    return embedder.keys(groups)
