"""The annotated clips, divided into training, validation and test."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lfan.config.paths import data_path
from lfan.data.clips import Clip, group_by_video
from lfan.data.config import DataConfig, listed_ids
from lfan.data.formats.records import Record, read_records, require_whole, split_name
from lfan.runtime.errors import LfanError, some_of

SPLITS = ("train", "validation", "test")
HELD_OUT_SHARE = 0.1  # for each of validation and test, when the annotations give no split

log = logging.getLogger(__name__)


def read_clips(config: DataConfig, root: Path) -> list[Clip]:
    return group_by_video(_read_all(config, root))


def read_splits(
    config: DataConfig, root: Path, wanted: Sequence[str] = SPLITS, recorded: Mapping[str, str] | None = None
) -> dict[str, list[Clip]]:
    """Annotations without splits get them by chance, or else from `recorded`, a run's split for each id.

    Where that knows none of the clips, they are a new data set, and all go into the first wanted split.
    """
    records = list(_read_all(config, root))
    clips = group_by_video(records)
    is_unsplit = not any(clip.split for clip in clips)
    if config.splits:
        clips = _split_as_listed(clips, config, root)
    elif is_unsplit and recorded is not None:
        clips = _split_as_recorded(clips, recorded, wanted[0])
    elif is_unsplit:
        clips = _split_by_chance(clips, config.split_seed)
    if unplaced := [clip.video_id for clip in clips if not clip.split]:
        raise LfanError(f"These videos have no split, though others do: {some_of(unplaced)}. Give each one.")

    if config.draw_missing_splits:
        clips = _with_every_split(clips, config.split_seed)
    if broken := [record for record in records if record.lacks_words]:
        clips = _without_captions(broken, clips)
    splits = {split: [clip for clip in clips if clip.split == split] for split in wanted}
    if empty := [split for split in wanted if not splits[split]]:
        if config.splits:
            raise LfanError(f"data.splits has no video in the {' or '.join(empty)} split. List some.")
        raise LfanError(
            f"data.annotations has no video in the {' or '.join(empty)} split. Add some (test "
            "captions often come in a second file), or give no splits at all to have them drawn."
        )
    return splits


def _read_all(config: DataConfig, root: Path) -> Iterator[Record]:
    def read(name: str) -> list[Record]:
        path = data_path(root, name, "data.annotations")
        return read_records(path, config.encoding, config.caption_field, config.format, whole=False)

    files = config.annotations or []
    if isinstance(files, dict):
        for key, name in files.items():
            split = split_name(key, "data.annotations")
            yield from (replace(record, split=split) for record in read(name))
    else:
        for name in [files] if isinstance(files, str) else files:
            yield from read(name)


def _without_captions(broken: Sequence[Record], clips: Sequence[Clip]) -> list[Clip]:
    """Captions that lack words would teach broken sentences, and no clip may be scored without them."""
    held_out = {clip.video_id for clip in clips if clip.split != "train"}
    require_whole([record for record in broken if record.video_id in held_out])
    log.info("%d training captions have lost rare words to a vocabulary, and are left out.", len(broken))
    texts = {record.caption for record in broken}
    whole = (replace(clip, captions=[it for it in clip.captions if it not in texts]) for clip in clips)
    return [clip for clip in whole if clip.captions]


def _split_as_listed(clips: Sequence[Clip], config: DataConfig, root: Path) -> list[Clip]:
    """The lists replace any splits that the annotations give."""
    split_of: dict[str, str] = {}
    for key, source in (config.splits or {}).items():
        ids = listed_ids(source, config, root, "data.splits")
        if shared := [video_id for video_id in ids if video_id in split_of]:
            raise LfanError(f"data.splits puts videos in two splits: {some_of(shared)}. Keep each in one.")
        split_of |= dict.fromkeys(ids, split_name(key, "data.splits"))
    captioned = dict.fromkeys(name for clip in clips for name in (clip.video_id, clip.file_id))
    if unknown := [video_id for video_id in split_of if video_id not in captioned]:
        raise LfanError(
            f"data.splits lists videos that have no captions: {some_of(unknown, 3)}. The annotations name "
            f"{some_of(captioned, 3)}. Correct the lists, or set data.splits to null."
        )
    # A file's id stands for all its timed clips.
    splits = [split_of.get(clip.video_id) or split_of.get(clip.file_id) for clip in clips]
    if unlisted := splits.count(None):
        log.info("data.splits leaves out %d of the %d captioned videos.", unlisted, len(clips))
    return [replace(clip, split=split) for clip, split in zip(clips, splits, strict=True) if split]


def _split_as_recorded(clips: Sequence[Clip], recorded: Mapping[str, str], otherwise: str) -> list[Clip]:
    known = [replace(clip, split=recorded[clip.video_id]) for clip in clips if clip.video_id in recorded]
    if 0 < len(known) < len(clips):
        log.warning(
            "%d videos were added to the annotations after training, and are in no split. To score them, "
            "name another file in data.annotations.",
            len(clips) - len(known),
        )
    return known or [replace(clip, split=otherwise) for clip in clips]


def _with_every_split(clips: list[Clip], seed: int) -> list[Clip]:
    """A held-out split that has no clips is drawn from the training clips."""
    missing = {"validation", "test"} - {clip.split for clip in clips}
    training = [clip for clip in clips if clip.split == "train"]
    if not missing or len(training) < len(SPLITS):
        return clips
    log.info("A tenth of the training clips are held out for %s.", " and another for ".join(sorted(missing)))
    drawn = {clip.video_id: clip for clip in _drawn(training, seed) if clip.split in missing}
    return [drawn.get(clip.video_id, clip) for clip in clips]


def _split_by_chance(clips: Sequence[Clip], seed: int) -> list[Clip]:
    drawn = _drawn(clips, seed)
    size = len({clip.file_id for clip in drawn if clip.split == "test"})
    log.info("With no split given, data.split_seed=%d drew one: %d videos in each held-out part.", seed, size)
    return drawn


def _drawn(clips: Sequence[Clip], seed: int) -> list[Clip]:
    """The order comes from a hash, so that it depends neither on the rows' order nor on a library."""
    # Clips of one recording are alike, so they stay together if there are enough recordings.
    by_file = len({clip.file_id for clip in clips}) >= len(SPLITS)
    units = [clip.file_id if by_file else clip.video_id for clip in clips]
    shuffled = sorted(set(units), key=lambda unit: hashlib.sha256(f"{seed}:{unit}".encode()).digest())
    if len(shuffled) < len(SPLITS):
        raise LfanError(f"data.annotations names {len(clips)} videos; three splits need at least three.")
    held_out = max(1, round(HELD_OUT_SHARE * len(shuffled)))
    split_of = dict(zip(shuffled, ["test"] * held_out + ["validation"] * held_out, strict=False))
    return [replace(clip, split=split_of.get(unit, "train")) for clip, unit in zip(clips, units, strict=True)]
