"""An experiment's clips joined to their features, which are extracted if need be."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lfan.config.paths import data_path
from lfan.data.clips import Clip
from lfan.data.config import DataConfig, open_features
from lfan.data.drawn import draw_dataset
from lfan.data.ids import nfc, read_id_map
from lfan.data.joined import JoinedReader, join_clips
from lfan.data.leaks import Identity, identify
from lfan.data.splits import SPLITS, read_splits
from lfan.data.supply import InPlaceSupply, StoreSupply, Supplied
from lfan.features.recipe import Recipe
from lfan.features.store.features import FeatureReader
from lfan.features.store.folder import Store
from lfan.runtime import processes
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    splits: dict[str, list[Clip]]
    reader: FeatureReader
    entries: list[Clip]  # the caption corpus, which only training reads
    caveats: dict[str, dict[str, int]]  # by split, the counts that stand beside its scores
    files: dict[str, Path]  # the videos that are at hand, by id
    weights: dict[str, str]  # digests of the extractors' weights, by stream, where known
    training_digest: str  # changes with anything that training learns from or selects on
    test_digest: str


@dataclass(frozen=True)
class Recorded:
    """What a run noted of its data, and how a later command may treat its store."""

    splits: Mapping[str, str] | None = None  # by id; None draws them, and an empty one means a new data set
    fingerprints: Mapping[str, str] | None = None
    keep_store: bool = False


class CorpusPlan:
    """The clips of some splits, matched to their videos. Making one is quick, and finds most faults.

    `folder` takes any drawn clips, and the store if `data` names none.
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
            draw = partial(draw_dataset, data.drawn, data.drawn.folder(folder, data.store))
            annotations = processes.on_main(draw)
            data = data.model_copy(
                update={"annotations": str(annotations), "videos": str(annotations.parent)}
            )
        self.data = data
        self.annotated = read_splits(data, root, splits, recorded.splits)
        self.id_map = (
            read_id_map(data_path(root, data.id_map, "data.id_map"), data.encoding) if data.id_map else {}
        )
        self.entries: list[Clip] = []
        self.leaked: set[str] = set()  # ids of held-out clips that the model is trained on

        self.supply: InPlaceSupply | StoreSupply
        if data.features:
            self.supply, fault = InPlaceSupply(open_features(data, root)), "are not in data.features"
        else:
            assert recipe, "an experiment has features or a recipe"
            store = Store(Path(data.store) if data.store else folder / "features")
            videos = data_path(root, data.videos, "data.videos") if data.videos else None
            self.supply = StoreSupply(store, recipe, videos, recorded.fingerprints or {}, recorded.keep_store)
            fault = f"are neither in data.videos nor extracted from there into {store.path}"
        found = self.supply.match([clip for clips in self.annotated.values() for clip in clips], self.id_map)
        self.splits = {split: [clip for clip in found if clip.split == split] for split in splits}
        self._check_matches(fault)
        # Two drawn clips may be equal by chance, as two samples of any generator may.
        contents = {} if data.drawn else self.supply.contents()
        self.identities: dict[str, list[Identity]] = {
            split: [identify(clip, self.id_map, contents.get(clip.store_id)) for clip in clips]
            for split, clips in self.splits.items()
        }

    def extract(self, device: str) -> Corpus:
        supplied = self.supply.supply([clip for clips in self.splits.values() for clip in clips], device)
        for split, clips in self.splits.items():
            self.splits[split] = [clip for clip in clips if clip.store_id in supplied.fingerprints]
        self._check_skipped("cannot be read", "Replace their files; the other features are saved.")
        if skipped := self._skipped():
            log.warning("Going on without %d videos: %s.", len(skipped), some_of(skipped))
        corpus = self._corpus(supplied)
        if len(set(processes.gather((corpus.training_digest, corpus.test_digest)))) > 1:
            raise LfanError(
                "The processes see different captions or features. Keep both on a disk that they share."
            )
        return corpus

    def preview(self, device: str) -> Corpus | None:
        """Before a long extraction, a corpus that can read only its first training clip. Otherwise None."""
        first, *rest = self.splits["train"]
        if self.data.joined or not processes.on_main(lambda: bool(self.supply.pending(rest))):
            return None
        supplied = self.supply.supply([first], device)
        return self._corpus(supplied) if first.store_id in supplied.fingerprints else None

    def _corpus(self, supplied: Supplied) -> Corpus:
        reader, splits, caveats = supplied.reader, self.splits, {}
        for split, clips in splits.items():
            counts = {
                "skipped_videos": len(self.annotated[split]) - len(clips),
                "leaked_videos": sum(nfc(clip.video_id) in self.leaked for clip in clips),
            }
            caveats[split] = {name: count for name, count in counts.items() if count}
        digests = (
            _digest(splits, ["train", "validation"], supplied.fingerprints, self.entries),
            _digest(splits, ["test"], supplied.fingerprints),
        )
        if joined := self.data.joined:
            splits = {split: join_clips(clips, split, joined, reader) for split, clips in splits.items()}
            reader = JoinedReader(reader, [clip for clips in splits.values() for clip in clips])
        return Corpus(splits, reader, self.entries, caveats, self.supply.files, supplied.weights, *digests)

    def _skipped(self) -> list[str]:
        kept = {clip.video_id for clips in self.splits.values() for clip in clips}
        return [
            clip.video_id for clips in self.annotated.values() for clip in clips if clip.video_id not in kept
        ]

    def _check_matches(self, fault: str) -> None:
        if self.data.row_ids and (unmatched := self._skipped()):
            # skip_missing does not cover this: ids that are off by one miss one video and mismatch the rest.
            raise LfanError(
                f"{len(unmatched)} captioned videos have no row in data.features: {some_of(unmatched, 3)}. "
                f"data.row_ids is {self.data.row_ids}. Correct it, set data.id_map, or leave them out of "
                "data.splits."
            )
        names = self.supply.files or self.supply.names
        self._check_skipped(
            fault,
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
        if not (ids := self._skipped()):
            return
        message = f"{len(ids)} captioned videos {fault}: {some_of(ids)}."
        if emptied := [split for split, clips in self.splits.items() if not clips]:
            raise LfanError(f"{message} That leaves nothing in the {emptied[0]} split. {remedy}")
        if not self.data.skip_missing:
            raise LfanError(f"{message} {remedy} To go on without them, set data.skip_missing=true.")


def _digest(
    splits: Mapping[str, list[Clip]],
    names: Sequence[str],
    fingerprints: Mapping[str, str],
    entries: Sequence[Clip] = (),
) -> str:
    clips = [
        (split, clip.video_id, clip.captions, clip.glosses, fingerprints.get(clip.store_id))
        for split in names
        for clip in splits.get(split, [])
    ]
    return hashlib.sha256(
        json.dumps([*clips, *([each.video_id, each.captions] for each in entries)]).encode()
    ).hexdigest()
