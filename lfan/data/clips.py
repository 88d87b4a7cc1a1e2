"""Captions grouped by video."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass, field

from lfan.data.annotations.records import Record
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Span:
    """The rows from `start` up to `end` show one sign. Spans with one `source` copy one recording."""

    gloss: str
    start: int
    end: int
    source: str | None = None


@dataclass
class Clip:
    """`video_id` is the annotations' name for the video. `file_stem` is its file's, and so the store's."""

    video_id: str
    file_stem: str
    split: str | None = None
    captions: list[str] = field(default_factory=list)
    glosses: list[str] = field(default_factory=list)
    spans: list[Span] = field(default_factory=list)


def group_by_video(records: Iterable[Record]) -> list[Clip]:
    """Clips in order of first appearance. Empty captions are left out."""
    clips: dict[str, Clip] = {}
    in_two_splits: dict[str, None] = {}
    blank = []
    for record in records:
        if not record.caption:
            blank.append(record.video_id)
            continue
        clip = clips.setdefault(record.video_id, Clip(record.video_id, record.file_stem or record.video_id))
        if record.file_stem not in (None, clip.file_stem):
            raise LfanError(
                f"The id {clip.video_id!r} is given for two files, {clip.file_stem!r} and "
                f"{record.file_stem!r}. Give each file its own id, or drop the id column."
            )
        if record.split and clip.split not in (None, record.split):
            in_two_splits[clip.video_id] = None
        clip.split = clip.split or record.split
        clip.glosses = clip.glosses or list(record.glosses)
        clip.captions.append(record.caption)
    if in_two_splits:
        raise LfanError(f"These videos are in two splits: {some_of(in_two_splits)}. Keep each in one.")
    if blank:
        log.warning("Left out %d empty captions, of %s.", len(blank), some_of(dict.fromkeys(blank)))
    return list(clips.values())
