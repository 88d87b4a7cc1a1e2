"""Which clips a model learns from and is scored on. A run keeps its manifest, as `videos.json`."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from lfan.data.clips import Clip
from lfan.data.ids import nfc
from lfan.data.leaks import Identity
from lfan.features.store.features import FeatureReader
from lfan.runtime.errors import some_of

MISSING = "missing"  # in place of the fingerprint of a clip that a run went on without


@dataclass(frozen=True)
class Manifest:
    splits: dict[str, list[Clip]] = field(default_factory=dict)  # the clips that have a video or features
    skipped: dict[str, int] = field(default_factory=dict)  # by split, how many have neither
    fingerprints: dict[str, str] = field(default_factory=dict)  # of the clips' content, by store id
    trained_on: list[Identity] = field(default_factory=list)  # with the corpus, and the start's own
    leaks: dict[str, str] = field(default_factory=dict)  # held-out clips among those, with their ids there

    def references(self, split: str) -> dict[str, list[str]]:
        return {clip.video_id: clip.captions for clip in self.splits[split]}

    def caveats(self, split: str) -> dict[str, int]:
        """The counts that stand beside the split's scores."""
        leaked = sum(nfc(clip.video_id) in self.leaks for clip in self.splits[split])
        counts = {"skipped_videos": self.skipped.get(split, 0), "leaked_videos": leaked}
        return {name: count for name, count in counts.items() if count}


@dataclass(frozen=True, kw_only=True)
class Dataset(Manifest):
    """A manifest with its clips' features."""

    reader: FeatureReader
    entries: list[Clip]  # the caption corpus, which only training reads
    weights: dict[str, str]  # digests of the extractors' weights, by stream, where known
    precisions: dict[str, str]  # that they ran in, likewise
    training_digest: str  # changes with anything that training learns from or selects on
    test_digest: str

    def pooled(self) -> list[Clip]:
        return [*self.splits["train"], *self.splits["validation"]]

    def folds(self, count: int) -> Iterator[Self]:
        """Each pooled clip is validated on once. Clips of one recording stay together if there are enough."""
        clips = self.pooled()
        by_file = len({clip.file_id for clip in clips}) >= count
        units = [clip.file_id if by_file else clip.video_id for clip in clips]
        order = sorted(set(units), key=lambda unit: hashlib.sha256(unit.encode()).digest())
        fold_of = {unit: place % count for place, unit in enumerate(order)}
        for fold in range(min(count, len(order))):
            held_out = [clip for clip, unit in zip(clips, units, strict=True) if fold_of[unit] == fold]
            rest = [clip for clip, unit in zip(clips, units, strict=True) if fold_of[unit] != fold]
            yield self.divided(rest, held_out)

    def divided(self, train: Sequence[Clip], held_out: Sequence[Clip]) -> Self:
        """With other training and validation clips. The entries follow them."""
        moved = {clip.video_id for clip in self.pooled()}
        entries = [*(it for it in self.entries if it.video_id not in moved), *train] if self.entries else []
        splits = self.splits | {"train": list(train), "validation": list(held_out)}
        return replace(self, splits=splits, entries=entries)


def describe_leaks(leaks: dict[str, str]) -> str:
    pairs = [name if name == other else f"{name} (as {other})" for name, other in leaks.items()]
    return f"{len(leaks)} held-out videos were trained on, so this is no fair test: {some_of(pairs)}."
