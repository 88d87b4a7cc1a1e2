"""From rows of named fields, with the usual column names, to records."""

import ast
import json
import re
import unicodedata
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from lfan.data.formats.columns import CaptionField, Columns, column_name
from lfan.data.formats.times import SpanReader, is_named_after
from lfan.data.ids import Interval, file_path, without_ending
from lfan.runtime.errors import LfanError, some_of

MAX_CAPTION_CHARACTERS = 20_000  # scoring takes memory that grows with the square of a length

_SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}

# A JSON escape can give a lone surrogate, which could not be written to any UTF-8 file later.
_SURROGATE = re.compile("[\ud800-\udfff]")
_CELL_ERROR = re.compile(r"#[A-Z/0]{3,}[!?]|#N/?[AVD]|Err:5[0-9]{2}")  # in the spreadsheet's language
# What a spreadsheet leaves of an id that it took for a formula, a long number or a date.
_DESTROYED_ID = re.compile(
    _CELL_ERROR.pattern + r"|[0-9]([.,][0-9]+)?E\+[0-9]{2,3}|[0-9]{4}-[0-9]{2}-[0-9]{2} 00:00:00"
)
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""")
_LIST_OF_QUOTED = re.compile(rf"\[\s*+(?:(?:{_QUOTED.pattern})\s*+,?\s*+)*+\]")

Row = dict[Any, Any]
Rows = Iterable[tuple[str, Any]]  # each row's place in its file, such as `line 3`, and its fields


@dataclass(slots=True)
class Record:
    """One caption. `group_by_video` makes clips of these."""

    video_id: str
    caption: str
    split: str | None = None
    path: str | None = None  # the file that the row names, with forward slashes and no ending
    glosses: tuple[str, ...] = ()
    interval: Interval | None = None
    named_by_file: bool = False  # the row has no id for its video, so `video_id` is the file's stem
    source: str = field(default="", compare=False)  # the annotation file
    lacks_words: bool = False  # the file keeps token ids, and has replaced rare words
    lone_span: Interval | None = None  # see `Clip`

    def __post_init__(self) -> None:
        check_length(self.caption, self.video_id)
        self.caption = " ".join(self.caption.split())


def check_length(caption: str, owner: str) -> None:
    if len(caption) > MAX_CAPTION_CHARACTERS:
        raise LfanError(
            f"A caption of {owner!r:.200} has {len(caption):,} characters, over the limit of "
            f"{MAX_CAPTION_CHARACTERS:,}. Shorten it, or divide it among timed clips."
        )


def numbered(entries: Iterable[Any], kind: str = "entry") -> Rows:
    return ((f"{kind} {number}", entry) for number, entry in enumerate(entries, start=1))


@contextmanager
def faults_at(path: Path, place: Callable[[], str]) -> Iterator[None]:
    """Name the file and the place in any fault, so that a format may simply assume its layout."""
    try:
        yield
    except LfanError as error:
        if str(path) in str(error):
            raise
        raise LfanError(f"{path}, {place()}: {error}") from None
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        fault = f"{error} is missing" if isinstance(error, KeyError) else f"unexpected layout ({error})"
        raise LfanError(f"{path}, {place()}: {fault:.200}. Mend the file, or save it as CSV.") from error


def known_split(name: str) -> str | None:
    return _SPLIT_NAMES.get(unicodedata.normalize("NFKC", name).strip().rstrip(".").lower())


def split_name(name: str, origin: str) -> str:
    if split := known_split(name):
        return split
    raise LfanError(f"{origin}: unknown split {name!r}. Use train, validation or test.")


class RowReader:
    """Give it each row of one file to `read`, then `finish`. Unless it is `timed`, times are ignored."""

    def __init__(self, caption_field: CaptionField, timed: bool, notes: set[str]) -> None:
        self.caption_field, self.timed, self.notes = caption_field, timed, notes
        self.records: list[Record] = []
        self.chosen_field = caption_field if isinstance(caption_field, str) else None
        self.cut_mark = ""  # why the rows' times may describe clips that are already cut
        self.clip_ids = False  # whether timed rows have ids for their spans, and none for their files
        self._layouts: dict[tuple[Any, ...], tuple[Columns, SpanReader]] = {}

    def read(self, row: Any) -> None:
        if not isinstance(row, dict):
            raise LfanError("expected a list of objects, each with a video_id and a caption.")
        columns, spans = self._layouts.get(keys := tuple(row)) or self._new_layout(keys)
        path = file_path(_text(row, columns.paths))
        stem, own_id = path.rpartition("/")[2], _text(row, columns.ids)
        video_id = own_id or stem or _text(row, columns.last_resort_ids)
        if not video_id and not any(row.values()):
            return
        if "error" in row and not columns.captions:
            self.notes.add("The videos that `lfan caption` could not read are left out.")
            return
        if not video_id:
            raise LfanError("no video is named. Give a video_id or a path.")
        if _DESTROYED_ID.fullmatch(video_id):
            raise LfanError(
                f"a spreadsheet has destroyed the id {video_id!r}, taking it for a formula, a number or a "
                "date. Go back to the original file, and import its id column as text."
            )
        video_id = without_ending(video_id)
        glosses = _glosses(row, columns) if columns.glosses else ()
        captions = self._captions(row, columns, glosses)
        if _SURROGATE.search("".join([video_id, path, *captions, *glosses])):
            raise LfanError("an escape such as \\ud83d is half of a character. Remove or complete it.")
        split = self._split(row, columns)
        captions = captions or [""]  # a video with an empty list is reported like one with an empty caption
        intervals: Sequence[Interval | None] = [None] * len(captions)
        if self.timed and columns.captions:  # in a file of glosses alone, start and end count frames
            intervals = spans.read(row, path or video_id, len(captions))
        if any(intervals):
            self.clip_ids |= [column_name(key) for key in columns.ids] == ["clipid"]
            self.cut_mark = self.cut_mark or spans.cut_mark(video_id, path)
        by_file = bool(stem and not own_id)
        for caption, interval in zip(captions, intervals, strict=True):
            if _CELL_ERROR.fullmatch(caption):
                self.notes.add(
                    f"Captions that are the spreadsheet error {caption} count as empty. Mend them."
                )
                caption = ""
            self.records.append(Record(video_id, caption, split, path or None, glosses, interval, by_file))

    def finish(self) -> list[Record]:
        spans = {(it.path or it.video_id, it.interval) for it in self.records if it.interval}
        if spans and len(spans) == len({file for file, _ in spans}):
            if all(is_named_after(*span) for span in spans):
                self.notes.add(
                    "The times are ignored: the files are named after them, so they are cut already."
                )
                return [replace(record, interval=None) for record in self.records]
            for record in self.records:
                record.lone_span = record.interval
            if self.cut_mark:
                self.notes.add(
                    f"Each file has one span and {self.cut_mark}, so it may be cut already. Its length will "
                    "decide: from a longer video, the span is cut out."
                )
                return [replace(record, interval=None) for record in self.records]
        for record in self.records if self.clip_ids else ():
            if record.interval and record.path:
                record.video_id, record.named_by_file = record.path.rpartition("/")[2], True
        return self.records

    def _new_layout(self, keys: tuple[Any, ...]) -> tuple[Columns, SpanReader]:
        columns = Columns(keys, self.caption_field)
        read = [str(key) for kind in columns.captions for key in kind]
        unread = [] if self.chosen_field else columns.unread_texts
        if unread or len(read) > len(columns.captions):
            others = f", not from {some_of(unread)}" if unread else ""
            self.notes.add(f"The captions are read from {some_of(read)}{others}.")
        return self._layouts.setdefault(keys, (columns, SpanReader(columns)))

    def _captions(self, row: Row, columns: Columns, glosses: Sequence[str]) -> list[str]:
        if not columns.captions:
            if glosses and not self.chosen_field:  # an isolated sign has a gloss and nothing else
                return [" ".join(glosses)]
            raise self._no_caption(row)
        kinds = columns.captions
        if len(kinds) > 1:
            kinds = [kind for kind in kinds if any(row[key] for key in kind)] or kinds[:1]
            if rivals := [kind for kind in kinds if row[kind[0]] != row[kinds[0][0]]]:
                raise LfanError(
                    f"both {kinds[0][0]!r} and {rivals[0][0]!r} could be the caption. Choose one with "
                    "--caption-field, or data.caption_field in an experiment. In predictions, keep only one."
                )
        if len(keys := kinds[0]) == 1:
            return self._texts(row, keys[0])
        return [caption for key in keys if row[key] for caption in self._texts(row, key)]

    def _texts(self, row: Row, key: Any) -> list[str]:
        if isinstance(value := row[key], str):
            if "[" not in value or not _LIST_OF_QUOTED.fullmatch(value.strip()):
                return [value]
            self.notes.add("Cells that spell out a list, as pandas writes one, are read as several captions.")
            return [_unquoted(quoted) for quoted in _QUOTED.findall(value)]
        if isinstance(value, list) and all(isinstance(caption, str) for caption in value):
            return value
        raise self._no_caption(row)

    def _no_caption(self, row: Row) -> LfanError:
        return LfanError(
            f"the {self.chosen_field or 'caption'} is missing or is not text. Name its field with "
            f"--caption-field or data.caption_field. The fields are {some_of(row, 10):.300}."
        )

    def _split(self, row: Row, columns: Columns) -> str | None:
        if name := _text(row, columns.split):
            return split_name(name, "its split field")
        for key in columns.other_splits:
            if isinstance(row[key], str) and (split := known_split(row[key])):
                self.notes.add(f"The splits are read from {key!r}.")
                return split
        return None


def _unquoted(quoted: str) -> str:
    with suppress(ValueError):
        return str(json.loads(quoted))
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of an unknown escape, and keeps it
            return str(ast.literal_eval(quoted))
    except (SyntaxError, ValueError):
        return quoted[1:-1]


def _glosses(row: Row, columns: Columns) -> tuple[str, ...]:
    labelled = next((row[key] for key in columns.glosses if row[key] is not None), "")
    glosses = labelled.split() if isinstance(labelled, str) else labelled
    if not isinstance(glosses, list) or not all(isinstance(gloss, str) for gloss in glosses):
        raise LfanError("the glosses must be text, or a list of texts.")
    return tuple(glosses)


def _text(row: Row, keys: Sequence[Any]) -> str:
    """The first of these fields that is filled in, or an empty string."""
    for key in keys:
        if (value := row[key]) is None:
            continue
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise LfanError(f"{key} must be text, or digits with no point, not {value!r:.40}.")
        if text := str(value).strip():
            return text
    return ""
