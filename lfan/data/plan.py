"""An experiment's clips, matched to their videos, and then to features, which are extracted if need be."""

import hashlib
import json
import logging
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from lfan.config.paths import data_path
from lfan.data.clips import Clip
from lfan.data.config import DataConfig, open_features
from lfan.data.drawn import draw_dataset
from lfan.data.ids import read_id_map
from lfan.data.joined import CACHED_BYTES, JoinedReader, join_clips
from lfan.data.leaks import Identity, find_leaks, identify, names_of
from lfan.data.manifest import MISSING, Dataset, Manifest
from lfan.data.splits import SPLITS, read_splits
from lfan.data.supply import FileSupply, InPlaceSupply, StoreSupply, Supplied
from lfan.features.recipe import Recipe
from lfan.features.store.cache import CachedReader
from lfan.features.store.folder import Store
from lfan.runtime import processes
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recorded:
    """What a run noted of its data, and how a later command may treat its store."""

    splits: Mapping[str, str] | None = None  # by id; None draws them, and an empty one means a new data set
    fingerprints: Mapping[str, str] | None = None
    keep_store: bool = False


class DataPlan:
    """The clips of some splits, matched to their videos. Making one is quick, and finds most faults.

    `folder` takes any drawn clips, and the store if `data` names none. Without a `recipe` or ready-made
    features, the plan ends at its `manifest`.
    """

    def __init__(
        self,
        data: DataConfig,
        recipe: Recipe | None,
        root: Path,
        folder: Path,
        splits: Sequence[str] = SPLITS,
        recorded: Recorded | None = None,
    ) -> None:
        recorded = recorded or Recorded()
        if data.drawn:
            drawn = processes.on_main(
                partial(draw_dataset, data.drawn, data.drawn.folder(folder, data.store))
            )
            data = data.model_copy(update={"annotations": str(drawn), "videos": str(drawn.parent)})
        self.data, self.annotated = data, read_splits(data, root, splits, recorded.splits)
        self.id_map = (
            read_id_map(data_path(root, data.id_map, "data.id_map"), data.encoding) if data.id_map else {}
        )
        self.entries: list[Clip] = []
        self.trained_on: list[Identity] = []
        self.leaks: dict[str, str] = {}

        videos = data_path(root, data.videos, "data.videos") if data.videos else None
        self.supply: FileSupply
        if data.features:
            self.supply = InPlaceSupply(open_features(data, root))
        elif recipe:
            store = Store(Path(data.store) if data.store else folder / "features")
            self.supply = StoreSupply(store, recipe, videos, recorded.fingerprints or {}, recorded.keep_store)
        else:
            self.supply = FileSupply(videos)
        found = self.supply.match([clip for clips in self.annotated.values() for clip in clips], self.id_map)
        self.splits = {split: [clip for clip in found if clip.split == split] for split in splits}
        self._check_matches()
        # Two drawn clips may be equal by chance, as two samples of any generator may.
        self._contents = {} if data.drawn else self.supply.contents()

    def identities(self, splits: Collection[str]) -> list[Identity]:
        clips = [clip for split in splits for clip in self.splits.get(split, [])]
        return [identify(clip, self.id_map, self._contents.get(clip.store_id)) for clip in clips]

    def note_leaks(self, trained_on: list[Identity], held_out: Collection[str]) -> None:
        self.trained_on, self.leaks = trained_on, find_leaks(self.identities(held_out), trained_on)

    def keep(self, store_ids: Collection[str]) -> None:
        """The others' videos have turned out to be unreadable."""
        for split, clips in self.splits.items():
            self.splits[split] = [clip for clip in clips if clip.store_id in store_ids]
        self._check_skipped("cannot be read", "Replace their files; the other features are saved.")
        if skipped := [clip.video_id for clip in self._skipped()]:
            log.warning("Going on without %d videos: %s.", len(skipped), some_of(skipped))

    def manifest(self) -> Manifest:
        skipped = {split: len(self.annotated[split]) - len(clips) for split, clips in self.splits.items()}
        missing = {name: MISSING for clip in self._skipped() for name in names_of(clip, self.id_map)}
        fingerprints = missing | self.supply.fingerprints
        return Manifest(dict(self.splits), skipped, fingerprints, self.trained_on, self.leaks)

    def extract(self, device: str) -> Dataset:
        supplied = self.supply.supply([clip for clips in self.splits.values() for clip in clips], device)
        self.keep(supplied.fingerprints)
        dataset = self.dataset(supplied)
        if len(set(processes.gather((dataset.training_digest, dataset.test_digest)))) > 1:
            raise LfanError(
                "The processes see different captions or features. Keep both on a disk that they share."
            )
        return dataset

    def preview(self, device: str) -> Dataset | None:
        """Before a long extraction, a dataset that can read only its first training clip. Otherwise None."""
        first, *rest = self.splits["train"]
        if self.data.joined or not processes.on_main(lambda: bool(self.supply.pending(rest))):
            return None
        supplied = self.supply.supply([first], device)
        return self.dataset(supplied) if first.store_id in supplied.fingerprints else None

    def dataset(self, supplied: Supplied) -> Dataset:
        reader, splits = supplied.reader, dict(self.splits)
        if joined := self.data.joined:
            signs = (clip.store_id for clips in splits.values() for clip in clips)
            reader = CachedReader(reader, signs, CACHED_BYTES)
            splits = {split: join_clips(clips, split, joined, reader) for split, clips in splits.items()}
            reader = JoinedReader(reader, [clip for clips in splits.values() for clip in clips])
        return Dataset(
            **vars(replace(self.manifest(), splits=splits)),
            reader=reader,
            entries=self.entries,
            weights=supplied.weights,
            precisions=supplied.precisions,
            training_digest=self._digest(
                SPLITS if self.data.learn_test else SPLITS[:2], supplied, self.entries
            ),
            test_digest=self._digest(["test"], supplied),
        )

    def _digest(self, splits: Sequence[str], supplied: Supplied, entries: Sequence[Clip] = ()) -> str:
        rows: list[object] = [
            (split, clip.video_id, clip.captions, clip.glosses, supplied.fingerprints.get(clip.store_id))
            for split in splits
            for clip in self.splits.get(split, [])
        ]
        rows += ([each.video_id, each.captions] for each in entries)
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()

    def _skipped(self) -> list[Clip]:
        kept = {clip.video_id for clips in self.splits.values() for clip in clips}
        return [clip for clips in self.annotated.values() for clip in clips if clip.video_id not in kept]

    def _check_matches(self) -> None:
        if self.data.row_ids and (unmatched := [clip.video_id for clip in self._skipped()]):
            # skip_missing does not cover this: ids that are off by one miss one video and mismatch the rest.
            raise LfanError(
                f"{len(unmatched)} captioned videos have no row in data.features: {some_of(unmatched, 3)}. "
                f"data.row_ids is {self.data.row_ids}. Correct it, set data.id_map, or leave them out of "
                "data.splits."
            )
        names = self.supply.files or self.supply.names
        self._check_skipped(
            self.supply.absent,
            f"Those there are {some_of(names, 3)}; if ids are spelt differently, set data.id_map."
            if names
            else "Set data.videos to their folder.",
        )
        split_of: dict[str, str] = {}
        for split, clips in self.splits.items():
            for clip in clips:
                if split_of.setdefault(clip.store_id, split) != split:
                    raise LfanError(
                        f"The file of {clip.video_id!r}, {clip.store_id!r}, is in both the "
                        f"{split_of[clip.store_id]} and the {split} split. Keep it in one."
                    )

    def _check_skipped(self, fault: str, remedy: str) -> None:
        if not (ids := [clip.video_id for clip in self._skipped()]):
            return
        message = f"{len(ids)} captioned videos {fault}: {some_of(ids)}."
        if emptied := [split for split, clips in self.splits.items() if not clips]:
            raise LfanError(f"{message} That leaves nothing in the {emptied[0]} split. {remedy}")
        if not self.data.skip_missing:
            raise LfanError(f"{message} {remedy} To go on without them, set data.skip_missing=true.")
