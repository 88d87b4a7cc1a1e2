"""An experiment's `caption_corpus` section: captions that need no video, and their keys."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import torch
from pydantic import PositiveInt
from torch import Tensor

from lfan.config.changes import MOVABLE
from lfan.config.paths import data_path
from lfan.config.schema import Config
from lfan.data.clips import Clip, group_by_video
from lfan.data.formats.records import Record, read_records
from lfan.data.ids import nfc
from lfan.data.leaks import names_of
from lfan.data.plan import DataPlan
from lfan.data.sampling import spread
from lfan.features.digests import weights_digests
from lfan.features.recipe import Recipe
from lfan.kinds.corpus.keys import CaptionEmbedder
from lfan.pretrained.hub_files import hub_folder
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


class CaptionCorpusConfig(Config):
    """An entry is the captions that share an id."""

    # Relative to LFAN_DATA. None is the training split.
    annotations: Annotated[str | list[str] | None, MOVABLE] = None
    caption_field: str | None = None  # where those files have several
    entries_per_file: PositiveInt | None = None  # spread evenly over a file that has more
    leave_out: tuple[str, ...] = ()  # ids
    text_only: bool = False  # train on the entries, in place of the training split
    captions_per_key: PositiveInt = 20
    cache: Annotated[str, MOVABLE] = "stores/caption-keys"  # relative to the working folder


def read_entries(
    config: CaptionCorpusConfig, root: Path, plan: DataPlan, with_training: bool = False
) -> list[Clip]:
    """An entry may name a video by its id, its file or its other name in `data.id_map`.

    Entries of held-out videos are left out. Those of training videos get the video's own id, by which it
    avoids retrieving them. `with_training` adds the training clips that the files lack.
    """
    files = [config.annotations] if isinstance(config.annotations, str) else config.annotations or []
    paths = [data_path(root, name, "caption_corpus.annotations") for name in files]
    clips = [clip for splits in (plan.annotated, plan.splits) for clips in splits.values() for clip in clips]
    named = {name: clip for clip in clips for name in names_of(clip, plan.id_map)}
    named |= {nfc(clip.video_id): clip for clip in clips}
    kept: dict[str, Clip] = {}
    dropped = []
    for entry in group_by_video(
        record for path in paths for record in _records(path, config, plan.data.encoding)
    ):
        clip = next((named[name] for name in names_of(entry, {}) if name in named), entry)
        if clip is not entry and clip.split != "train":
            dropped.append(entry.video_id)
        elif clip.video_id in kept:
            kept[clip.video_id].captions += entry.captions
        else:
            kept[clip.video_id] = replace(entry, video_id=clip.video_id)
    if dropped:
        log.info("Left %d held-out videos out of the caption corpus: %s.", len(dropped), some_of(dropped))
    for clip in plan.splits["train"] if with_training else ():
        kept.setdefault(clip.video_id, clip)
    entries = list(kept.values()) if files else plan.annotated["train"]
    if len(entries) < 2:
        raise LfanError(
            f"The caption corpus has {len(entries)} entries outside the validation and test splits, and "
            "it needs at least two. Add to caption_corpus.annotations."
        )
    return entries


def _records(path: Path, config: CaptionCorpusConfig, encoding: str) -> list[Record]:
    records, unwanted = read_records(path, encoding, config.caption_field), set(config.leave_out)
    ids = [name for name in dict.fromkeys(record.video_id for record in records) if name not in unwanted]
    wanted = set(spread(ids, config.entries_per_file or len(ids)))
    return [record for record in records if record.video_id in wanted]


def embed_groups(
    groups: Sequence[Sequence[str]], config: CaptionCorpusConfig, recipe: Recipe, stream: str, device: str
) -> Tensor:
    """Keys [groups, D], by the text tower of the model that extracts `stream`."""
    hub_folder(model := dict(recipe.streams[stream])["model"])  # it mends damaged weights before their digest
    weights = weights_digests(recipe, [stream]).get(stream)
    cache, groups = Path(config.cache).expanduser(), [spread(it, config.captions_per_key) for it in groups]
    embedder = CaptionEmbedder(model, recipe.mixed_precision, pick_device(device), cache, weights)
    return torch.from_numpy(processes.on_main(lambda: embedder.keys(groups)))
