"""An experiment's clips joined to their features, which are extracted if need be."""

import hashlib
import json
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from lfan.config.paths import data_path
from lfan.data.clips import Clip
from lfan.data.dataset import open_features, read_splits
from lfan.data.drawn import draw_dataset
from lfan.data.ids import read_id_map
from lfan.data.joined import JoinedReader, join_clips
from lfan.data.matching import match_files
from lfan.extraction.caption_keys import CaptionEmbedder
from lfan.extraction.pipeline import fill_store, open_reader
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError, some_of
from lfan.store.features import FeatureReader
from lfan.store.folder import Store, StoreReader
from lfan.store.per_video import PerVideoReader
from lfan.training.caption_corpus import embed_entries, read_entries
from lfan.training.experiment import Experiment
from lfan.video.discovery import find_videos

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corpus:
    splits: dict[str, list[Clip]]
    skipped: dict[str, list[str]]  # ids without a usable video, by split
    reader: FeatureReader
    entries: list[Clip]  # the caption corpus, which only training reads
    keys: np.ndarray  # [entries, D]
    membership: dict[str, list[str]]  # every annotated id, by split
    training_digest: str  # changes with anything that training learns from or selects on
    test_digest: str
    files: dict[str, Path]  # the videos that are at hand, by stem


class CorpusPlan:
    """The quick checks, which the constructor makes before any slow work starts."""

    def __init__(
        self,
        experiment: Experiment,
        root: Path,
        run: Path,
        splits: Sequence[str],
        recorded: Mapping[str, str] | None = None,
    ) -> None:
        self.experiment = experiment
        data = experiment.data
        if data.drawn:
            annotations = processes.on_main(partial(draw_dataset, data.drawn, run.absolute() / "drawn"))
            data = data.model_copy(
                update={"annotations": str(annotations), "videos": str(annotations.parent)}
            )
        annotated = read_splits(data, root, splits, recorded)
        self.entries = []
        if experiment.model.retrieval and recorded is None:
            self.entries = read_entries(experiment.caption_corpus, root, data.encoding, annotated)
        self.membership = {split: [clip.video_id for clip in clips] for split, clips in annotated.items()}
        id_map = (
            read_id_map(data_path(root, data.id_map, "data.id_map"), data.encoding) if data.id_map else {}
        )
        self.store = Store(Path(data.store) if data.store else run / "features")
        self.files = find_videos(data_path(root, data.videos, "data.videos")) if data.videos else {}
        self.in_place = open_features(data, root) if data.features else None
        stems = {**self._reader().fingerprints(), **self.files}

        self.splits: dict[str, list[Clip]] = {}
        self.skipped: dict[str, list[str]] = {}
        for split in splits:
            clips = annotated[split]
            self.splits[split], self.skipped[split] = match_files(clips, stems, id_map)
            if self.in_place and not self.splits[split]:
                # X-modaler's references name the videos' files, but its features go by their ids.
                by_id = {clip.video_id: clip.video_id for clip in clips}
                self.splits[split], self.skipped[split] = match_files(clips, stems, by_id)
        if data.row_ids and (unmatched := [name for names in self.skipped.values() for name in names]):
            # Not open to skip_missing: ids that are off by one miss one video, and mismatch all the others.
            raise LfanError(
                f"{len(unmatched)} captioned videos have no row in data.features: {some_of(unmatched, 3)}. "
                f"data.row_ids is {data.row_ids}. Correct it, set data.id_map, or leave them out of "
                "data.splits."
            )
        self._check_skipped(
            "are not in data.features"
            if self.in_place
            else f"are neither in data.videos nor in {self.store.path}",
            f"Those there are {some_of(stems, 3)}; if ids are spelt differently, set data.id_map."
            if stems
            else "Set data.videos to their folder.",
        )
        self._refuse_shared_files()
        if experiment.recipe is None and "train" in splits:
            log.info("These features come with no recipe, so the model will not caption raw video.")

    def extract(self) -> Corpus:
        joined = self.experiment.data.joined
        self._fill_store()
        source = self._reader()
        fingerprints = source.fingerprints()
        digests = (
            _digest(self.splits, ["train", "validation"], fingerprints, self.entries),
            _digest(self.splits, ["test"], fingerprints),
        )
        if len(set(processes.gather(digests))) > 1:
            raise LfanError(
                "The processes see different captions or features. Keep both on a disk that they share."
            )
        reader: FeatureReader = source
        splits = self.splits
        if joined:
            splits = {split: join_clips(clips, split, joined, reader) for split, clips in splits.items()}
            reader = JoinedReader(reader, [clip for clips in splits.values() for clip in clips])
        return Corpus(
            splits, self.skipped, reader, self.entries, self._keys(), self.membership, *digests, self.files
        )

    def _keys(self) -> np.ndarray:
        recipe, retrieval = self.experiment.recipe, self.experiment.model.retrieval
        if not (self.entries and recipe and retrieval):
            return np.empty((0, 0))
        config, model = self.experiment.caption_corpus, dict(recipe.streams[retrieval.stream])["model"]
        device = pick_device(self.experiment.device)

        def embed() -> np.ndarray:
            embedder = CaptionEmbedder(model, recipe.mixed_precision, device, Path(config.cache).expanduser())
            return embed_entries(self.entries, config.captions_per_key, embedder)

        return processes.on_main(embed)

    def _fill_store(self) -> None:
        stems = [clip.file_stem for clips in self.splits.values() for clip in clips]
        files = processes.on_main(lambda: {stem: self.files[stem] for stem in stems if stem in self.files})
        if not files or self.experiment.recipe is None:
            return
        if failed := fill_store(self.store, self.experiment.recipe, files, self.experiment.device).failed:
            for split, clips in self.splits.items():
                self.skipped[split] += [clip.video_id for clip in clips if clip.file_stem in failed]
                self.splits[split] = [clip for clip in clips if clip.file_stem not in failed]
            self._check_skipped("cannot be read", "Replace their files; the other features are saved.")

    def _reader(self) -> StoreReader | PerVideoReader:
        if self.in_place:
            return self.in_place
        assert self.experiment.recipe, "an experiment has features or a recipe"
        return open_reader(self.store, self.experiment.recipe)

    def _check_skipped(self, fault: str, remedy: str) -> None:
        if not (ids := [video_id for of_split in self.skipped.values() for video_id in of_split]):
            return
        message = f"{len(ids)} captioned videos {fault}: {some_of(ids)}."
        if emptied := [split for split, clips in self.splits.items() if not clips]:
            raise LfanError(f"{message} That leaves nothing in the {emptied[0]} split. {remedy}")
        if not self.experiment.data.skip_missing:
            raise LfanError(f"{message} {remedy} To go on without them, set data.skip_missing=true.")
        log.warning("Going on without %d videos: %s.", len(ids), some_of(ids))

    def _refuse_shared_files(self) -> None:
        split_of: dict[str, str] = {}
        for split, clips in self.splits.items():
            for clip in clips:
                if split_of.setdefault(clip.file_stem, split) != split:
                    raise LfanError(
                        f"The file of {clip.video_id!r}, {clip.file_stem!r}, is in both the "
                        f"{split_of[clip.file_stem]} and the {split} split. Keep it in one."
                    )


def _digest(
    splits: Mapping[str, list[Clip]],
    names: Sequence[str],
    fingerprints: Mapping[str, str],
    entries: Sequence[Clip] = (),
) -> str:
    clips = [
        (split, clip.video_id, clip.captions, clip.glosses, fingerprints[clip.file_stem])
        for split in names
        for clip in splits.get(split, [])
    ]
    return hashlib.sha256(
        json.dumps([*clips, *([each.video_id, each.captions] for each in entries)]).encode()
    ).hexdigest()
