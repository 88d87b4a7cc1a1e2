"""Captions grouped by video."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from lfan.data.formats.rows import Record
from lfan.data.ids import Interval, nfc, split_timed_id, timed_id
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Span:
    """One sign, in the feature rows from `start` up to `end`. `source` names the clip it was copied from."""

    gloss: str
    start: int
    end: int
    source: str | None = None


@dataclass
class Clip:
    """A video, or a span of one, with its captions.

    `video_id` is the annotations' name for the clip, and `file_stem` is the id of its file. A timed clip has
    an `interval` in seconds, and its `video_id` ends with it: `talk@1.5-4`.

    Where a table gives each file just one span, the file may be cut to it already. That is the `lone_span`.
    `interval` is then a guess, which `match_files` corrects by the file's length. The id stays as it is.
    """

    video_id: str
    file_stem: str
    split: str | None = None
    captions: list[str] = field(default_factory=list)
    glosses: list[str] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)
    interval: Interval | None = None
    path: str | None = field(default=None, compare=False)  # as the annotations give it, without its ending
    lone_span: Interval | None = field(default=None, compare=False)

    @property
    def store_id(self) -> str:
        """The name of the clip's features."""
        return timed_id(self.file_stem, self.interval)

    @property
    def file_id(self) -> str:
        """The annotations' name for the whole video, which its timed clips share."""
        return split_timed_id(self.video_id)[0] if self.interval or self.lone_span else self.video_id


def group_by_video(records: Iterable[Record]) -> list[Clip]:
    """Clips in order of first appearance. Empty captions and empty spans are left out, with a warning."""
    records = _with_rival_spans_timed(list(records))
    file_ids = _file_ids(records)
    clips: dict[str, Clip] = {}
    in_two_splits: dict[str, None] = {}
    for record in records:
        if not record.caption or _has_no_length(record):
            continue
        stem = file_ids[record.path] if record.path else None
        name = stem if stem and record.named_by_file else record.video_id
        video_id = timed_id(name, record.interval)
        key = nfc(timed_id(stem, record.interval) if stem and record.interval else video_id)
        if (clip := clips.get(key)) is None:
            clip = clips[key] = Clip(
                video_id, stem or name, interval=record.interval, path=record.path, lone_span=record.lone_span
            )
        if stem and nfc(stem) != nfc(clip.file_stem):
            raise _one_id_for_two_files(clip, stem)
        if record.split and clip.split not in (None, record.split):
            in_two_splits[clip.video_id] = None
        clip.split = clip.split or record.split
        clip.glosses = clip.glosses or list(record.glosses)
        clip.captions.append(record.caption)
    if in_two_splits:
        raise LfanError(f"These videos are in two splits: {some_of(in_two_splits)}. Keep each in one.")
    by_id: dict[str, Clip] = {}
    for clip in clips.values():
        if (first := by_id.setdefault(clip.video_id, clip)) is not clip:
            raise _one_id_for_two_files(first, clip.file_stem)
    for fault in left_out(records):
        log.warning("%s They are left out.", fault)
    return list(clips.values())


def left_out(records: Sequence[Record]) -> Iterator[str]:
    if blank := [record.video_id for record in records if not record.caption]:
        yield f"{len(blank)} captions are empty, of {some_of(dict.fromkeys(blank))}."
    if empty := [timed_id(record.video_id, record.interval) for record in records if _has_no_length(record)]:
        yield f"{len(empty)} captions do not end after they start: {some_of(empty)}."


def _with_rival_spans_timed(records: list[Record]) -> list[Record]:
    """A file that has one span in one table, and another in the next, is not cut."""
    spans = {(it.path or it.video_id, it.lone_span) for it in records if it.lone_span}
    counts = Counter(file for file, _ in spans)
    return [
        replace(it, interval=it.lone_span, lone_span=None)
        if it.lone_span and counts[it.path or it.video_id] > 1
        else it
        for it in records
    ]


def _has_no_length(record: Record) -> bool:
    return record.interval is not None and record.interval[1] <= record.interval[0]


def _one_id_for_two_files(clip: Clip, other: str) -> LfanError:
    return LfanError(
        f"The id {clip.video_id!r} is given for two files, {clip.file_stem!r} and {other!r}. "
        "Give each file its own id, or drop the id column."
    )


def _file_ids(records: Sequence[Record]) -> dict[str, str]:
    """An id for each path: its stem, or its relative path where other files have that stem too."""
    mentions = dict.fromkeys((record.path, record.source) for record in records if record.path)
    stems = {path: path.rpartition("/")[2] for path, _ in mentions}
    by_stem: dict[str, set[tuple[str, str]]] = defaultdict(set)
    for path, source in mentions:
        by_stem[nfc(stems[path])].add((nfc(path), source))
    shared_stems = {stem for stem, its_mentions in by_stem.items() if not _name_one_file(its_mentions)}
    # An id should not depend on where the dataset lies, so absolute paths lose the folders that they share.
    folders = [path.split("/")[:-1] for path in stems if path.startswith("/") or path[1:3] == ":/"]
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))
    root = "".join(f"{names[0]}/" for names in shared)
    for bare in dict.fromkeys(record.video_id for record in records if not record.path):
        if nfc(bare) in shared_stems:
            rivals = sorted({path for path, _ in by_stem[nfc(bare)]})
            raise LfanError(f"The id {bare!r} could be any of {some_of(rivals)}. Give its path instead.")
    return stems | {path: nfc(path.removeprefix(root)) for path in stems if nfc(stems[path]) in shared_stems}


def _name_one_file(mentions: Collection[tuple[str, str]]) -> bool:
    """Two annotation files may start a path from different folders. Within one, two paths are two videos."""
    longest = max((path for path, _ in mentions), key=len)
    one_in_each = len({source for _, source in mentions}) == len(mentions)
    return one_in_each and all(f"/{longest}".endswith(f"/{path}") for path, _ in mentions)
