"""An experiment's `data` section, and the splits of clips that it describes."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt, field_validator, model_validator

from lfan.config.paths import data_path
from lfan.config.schema import Config, without_nulls
from lfan.data.annotations.records import Record, read_records, split_name
from lfan.data.clips import Clip, group_by_video
from lfan.data.drawn import DrawnConfig
from lfan.data.ids import id_range, read_id_list
from lfan.data.joined import JoinedConfig
from lfan.runtime.errors import LfanError, some_of
from lfan.store.layouts import find_files
from lfan.store.per_video import PerVideoReader
from lfan.structures import StreamName

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # for each of validation and test, when the annotations give no split

log = logging.getLogger(__name__)


class DataConfig(Config):
    """Paths are relative to LFAN_DATA, except `store`, which is relative to the working folder."""

    annotations: str | list[str] | dict[str, str] | None = None  # a file, several, or one for each split
    caption_field: str | None = None  # where a file has several, as VATEX has enCap and chCap
    splits: dict[str, str] | None = None  # each split's ids: a range such as vid1..vid1200, or a file
    videos: str | None = None  # may be left out when the store is complete
    id_map: str | None = None
    store: str | None = None  # None keeps the features inside the run
    features: dict[StreamName, str] | None = None  # another program's files, in place of videos and store
    row_ids: str | None = None  # the ids of the rows of features that hold none: a range, or a file
    feature_frames: PositiveInt | None = None  # sample this many from each of `features`; None keeps all
    encoding: str = "utf-8"
    split_seed: int = 0
    skip_missing: bool = False
    drawn: DrawnConfig | None = None  # constructed clips, in place of annotations and videos
    joined: JoinedConfig | None = None  # constructed sequences, made of the annotated clips

    @field_validator("features", mode="before")
    @classmethod
    def _drop_removed_streams(cls, streams: Any) -> Any:
        return without_nulls(streams)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if bool(self.annotations) == bool(self.drawn) or (self.drawn and self.videos):
            raise ValueError("give `annotations` (with `videos`), or `drawn`, but not both")
        if self.features and (self.videos or self.store or self.drawn):
            raise ValueError("`features` are read in place, so set `videos`, `store` and `drawn` to null")
        if not self.features and (self.row_ids or self.feature_frames):
            raise ValueError(
                "`row_ids` and `feature_frames` describe `features`; without those, set them to null"
            )
        return self


def open_features(config: DataConfig, root: Path) -> PerVideoReader:
    """The reader of `data.features`."""

    def locate(name: str) -> Path:
        path = root / Path(name).expanduser()
        return path if find_files(path) else data_path(root, name, "data.features")

    files = {stream: locate(name) for stream, name in (config.features or {}).items()}
    row_ids = _listed_ids(config.row_ids, config, root, "data.row_ids") if config.row_ids else None
    return PerVideoReader(files, row_ids, config.feature_frames)


def read_splits(
    config: DataConfig, root: Path, wanted: Sequence[str] = SPLITS, recorded: Mapping[str, str] | None = None
) -> dict[str, list[Clip]]:
    """Annotations without splits get them by chance, or else from `recorded`, a run's split for each id."""
    clips = group_by_video(_read_all(config, root))
    if config.splits:
        clips = _split_as_listed(clips, config, root)
    elif not any(clip.split for clip in clips):
        if recorded is None:
            _split_by_chance(clips, config.split_seed)
        else:
            # Videos that are all new to the run are a new set to evaluate.
            known = [
                replace(clip, split=recorded[clip.video_id]) for clip in clips if clip.video_id in recorded
            ]
            clips = known or [replace(clip, split=wanted[0]) for clip in clips]
    if unplaced := [clip.video_id for clip in clips if not clip.split]:
        raise LfanError(f"These videos have no split, though others do: {some_of(unplaced)}. Give each one.")

    splits = {split: [clip for clip in clips if clip.split == split] for split in wanted}
    if empty := [split for split in wanted if not splits[split]]:
        if config.splits:
            raise LfanError(f"data.splits has no video in the {' or '.join(empty)} split. List some.")
        raise LfanError(
            f"data.annotations has no video in the {' or '.join(empty)} split. Add some (MSR-VTT's test "
            "captions are a second file), or give no splits at all to have them drawn."
        )
    return splits


def _read_all(config: DataConfig, root: Path) -> Iterator[Record]:
    def read(name: str) -> list[Record]:
        return read_records(data_path(root, name, "data.annotations"), config.encoding, config.caption_field)

    files = config.annotations or []
    if isinstance(files, dict):
        for key, name in files.items():
            split = split_name(key, "data.annotations")
            yield from (replace(record, split=split) for record in read(name))
    else:
        for name in [files] if isinstance(files, str) else files:
            yield from read(name)


def _listed_ids(source: str, config: DataConfig, root: Path, key: str) -> list[str]:
    return id_range(source) or read_id_list(data_path(root, source, key), config.encoding)


def _split_as_listed(clips: Sequence[Clip], config: DataConfig, root: Path) -> list[Clip]:
    """The lists replace any splits that the annotations give."""
    split_of: dict[str, str] = {}
    for key, source in (config.splits or {}).items():
        ids = _listed_ids(source, config, root, "data.splits")
        if shared := [video_id for video_id in ids if video_id in split_of]:
            raise LfanError(
                f"data.splits puts these videos in two splits: {some_of(shared)}. Keep each in one."
            )
        split_of |= dict.fromkeys(ids, split_name(key, "data.splits"))
    captioned = dict.fromkeys(clip.video_id for clip in clips)
    if unknown := [video_id for video_id in split_of if video_id not in captioned]:
        raise LfanError(
            f"data.splits lists videos that have no captions: {some_of(unknown, 3)}. The annotations name "
            f"{some_of(captioned, 3)}. Correct the lists, or set data.splits to null."
        )
    if unlisted := len(clips) - len(split_of):
        log.info("data.splits leaves out %d of the %d captioned videos.", unlisted, len(clips))
    return [replace(clip, split=split_of[clip.video_id]) for clip in clips if clip.video_id in split_of]


def _split_by_chance(clips: list[Clip], seed: int) -> None:
    """The order comes from a hash, so that it depends neither on the rows' order nor on a library."""
    if len(clips) < len(SPLITS):
        raise LfanError(f"data.annotations names {len(clips)} videos; three splits need at least three.")
    held_out = max(1, round(HELD_OUT_SHARE * len(clips)))
    shuffled = sorted(clips, key=lambda clip: hashlib.sha256(f"{seed}:{clip.video_id}".encode()).digest())
    for place, clip in enumerate(shuffled):
        clip.split = "test" if place < held_out else "validation" if place < 2 * held_out else "train"
    log.info(
        "The annotations give no split, so data.split_seed=%d drew one: %d videos in each held-out part.",
        seed,
        held_out,
    )
