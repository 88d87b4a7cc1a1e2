"""Reading references and predictions, and pairing each prediction with its clip."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from operator import attrgetter
from os import PathLike
from pathlib import Path, PurePath
from typing import Any

from lfan.data.clips import Clip, group_by_video
from lfan.data.formats.columns import PREDICTION_FIELDS
from lfan.data.formats.records import read_records
from lfan.data.formats.rows import Record
from lfan.data.formats.text_layouts import read_bare_lines
from lfan.data.ids import Interval, nfc, read_id_map, split_timed_id, timed_id, without_ending
from lfan.data.matching import Names
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import Paths, as_paths

Predictions = str | Path | Mapping[Any, str]
References = Paths | Mapping[Any, str | Sequence[str]]


@dataclass(frozen=True)
class Reading:
    """`lfan.score` explains the fields."""

    lines: bool = False
    reference_lines: bool = False
    id_prefix: str = ""
    id_map: str | Path | None = None
    caption_field: str | None = None
    encoding: str = "utf-8"

    def references(self, source: References) -> list[Clip]:
        if isinstance(source, Mapping):
            return group_by_video(_in_memory(source, "references"))
        try:
            paths = as_paths(source)
        except TypeError:
            raise LfanError("The references must be files, or a dictionary of captions by id.") from None
        if self.reference_lines:
            return group_by_video(each for path in paths for each in _numbered(path, self.encoding))
        files = (read_records(path, self.encoding, self.caption_field) for path in paths)
        return group_by_video(record for records in files for record in records)

    def predictions(self, source: Predictions, clips: list[Clip]) -> dict[str, str]:
        by_line = self.lines or self.reference_lines
        if isinstance(source, Mapping):
            if by_line:
                raise LfanError("`lines` and `reference_lines` are for files, not a dictionary.")
            origin, records = "The dictionary of predictions", _in_memory(source, "predictions")
        elif not isinstance(source, str | PathLike):
            raise LfanError("The predictions must be a file, or a dictionary of captions by id.")
        elif by_line:
            return _by_line(Path(source), self.encoding, clips)
        else:
            origin, records = str(source), read_records(Path(source), self.encoding, PREDICTION_FIELDS)
        other_names = read_id_map(Path(self.id_map), self.encoding) if self.id_map else {}
        return _by_id(origin, records, clips, self.id_prefix, other_names)


def _in_memory(captions: Mapping[Any, Any], role: str) -> list[Record]:
    records = []
    for key, value in captions.items():
        if not isinstance(key, str | Integral | PurePath):
            raise LfanError(f"The {role} have the key {key!r:.40}. An id must be text or a whole number.")
        texts = [value] if isinstance(value, str) else value
        if not (isinstance(texts, list | tuple) and texts and all(isinstance(text, str) for text in texts)):
            raise LfanError(f"The {role} give {value!r:.40} for {key!r}. Give a caption, or a list of them.")
        records += [Record(without_ending(str(key).strip()), " ".join(text.split())) for text in texts]
    if not records:
        raise LfanError(f"The dictionary of {role} is empty.")
    return records


def _numbered(path: Path, encoding: str) -> list[Record]:
    """References that are bare lines."""
    lines = [line.strip() for line in read_bare_lines(path, encoding)]
    while len(lines) > 1 and not lines[-1]:
        lines.pop()
    if "" in lines:
        raise LfanError(f"{path}, line {lines.index('') + 1}, is empty. Every video needs a reference.")
    return [Record(f"line {number}", line) for number, line in enumerate(lines, start=1)]


def _by_line(path: Path, encoding: str, clips: Sequence[Clip]) -> dict[str, str]:
    captions = read_bare_lines(path, encoding)
    while len(captions) > len(clips) and not captions[-1].strip():
        captions.pop()
    if len(captions) != len(clips):
        raise LfanError(
            f"{path} has {len(captions)} lines, but the references have {len(clips)} videos. "
            "--lines needs one caption for each, in the references' order. If the references have no "
            "ids either, use --reference-lines."
        )
    return {clip.video_id: caption for clip, caption in zip(clips, captions, strict=True)}


def _by_id(
    origin: str, records: Sequence[Record], clips: Sequence[Clip], prefix: str, id_map: Mapping[str, str]
) -> dict[str, str]:
    """A prediction may name its video by id or by file. A timed one must give its clip's span."""
    spans_of: dict[str, dict[Interval | None, str]] = {}
    for name_of in (attrgetter("file_stem"), attrgetter("file_id")):  # of the two, the id wins
        named: dict[str, dict[Interval | None, str]] = defaultdict(dict)
        for clip in clips:
            named[name_of(clip)][clip.interval] = clip.video_id
        spans_of |= named
    names, other_name = Names(spans_of), {nfc(name): other for name, other in id_map.items()}

    def clip_of(record: Record) -> str | None:
        name, interval = prefix + record.video_id, record.interval
        if timed_id(name, interval) in spans_of:
            name, interval = timed_id(name, interval), None
        elif interval is None:
            name, interval = split_timed_id(name)
        path = record.path if record.named_by_file and not prefix and name == record.video_id else None
        spans = spans_of.get(names.find(path or name, other_name.get(nfc(name))) or "", {})
        if len(spans) == 1 and None in (interval, *spans):  # only one side has times, and no choice is left
            return next(iter(spans.values()))
        return spans.get(interval)

    ids = [clip_of(record) for record in records]
    if None in ids:
        unmatched = (record for record, video_id in zip(records, ids, strict=True) if video_id is None)
        unknown = dict.fromkeys(timed_id(prefix + record.video_id, record.interval) for record in unmatched)
        is_timed = any(clip.interval for clip in clips)
        hint = " A timed prediction needs the start and end of its references." if is_timed else ""
        raise LfanError(
            f"{origin} names videos that have no references: {some_of(unknown, 3)}. The references name "
            f"{some_of([clip.video_id for clip in clips], 3)}. If the files spell ids differently, use "
            f"--id-prefix or --id-map. If the predictions have no ids, use --lines.{hint}"
        )
    if repeated := [str(video_id) for video_id, count in Counter(ids).items() if count > 1]:
        raise LfanError(f"{origin} has several predictions for {some_of(repeated)}. Keep one for each video.")
    return {str(video_id): record.caption for video_id, record in zip(ids, records, strict=True)}
