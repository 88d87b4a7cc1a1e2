"""The spans that a row gives, in seconds."""

import re
import unicodedata
from typing import Any

from lfan.data.formats.columns import Columns, column_name
from lfan.data.ids import Interval
from lfan.runtime.errors import LfanError, some_of

PAIR_FIELDS = ("segment", "timestamp", "timestamps", "span", "interval", "segments", "spans", "times", "ts")
# With one of these, a row's times usually say where a clip was cut from its source.
CUT_CLIP_FIELDS = ("clipid", "clip", "url", "videourl", "youtubeid", "ytid")
MAX_SECONDS = 1e7  # about four months; a larger number is a date or is not in seconds

_TIME_FIELD = re.compile(
    r"(?:t|time|clip|segment|frame)?(?:(?P<start>start|begin)|(?P<duration>duration)|end|stop)"
    r"(?:time|timestamp|frame)?[(\[]?(?:s|secs?|seconds|(?P<milliseconds>ms|milliseconds))?[)\]]?"
)
_DECIMAL_MARK = re.compile(r"(?<!:[0-9]{2})(?:,[0-9]+|\.[0-9]{3})$")
_INNERMOST_LIST = re.compile(r"[\[(]([^\[\]()]*+)[\])]")
_DATE = re.compile(r"\s*[0-9]{1,4}([-/])[0-9]{1,2}\1[0-9]{1,4}")
_CLOCK = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4}):([0-5]?[0-9](?:[.,][0-9]+)?)")
# A comma before exactly three digits may separate thousands, so it is not taken for a decimal comma.
_NUMBER = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*|,(?![0-9]{3}\b)[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?) ?s?")


class SpanReader:
    """For the rows of one file that have these columns."""

    def __init__(self, columns: Columns) -> None:
        self.pairs, self.cut_marks = columns.among(PAIR_FIELDS), columns.among(CUT_CLIP_FIELDS)
        self.times, self.frames = (_start_and_end(columns, in_frames) for in_frames in (False, True))
        self._frames_of: dict[str, list[Any]] = {}
        self._marked: dict[str, str] = {}  # a time for each decimal mark seen
        kinds = [time for key in self.times if (time := _TIME_FIELD.fullmatch(column_name(key)))]
        self._unit = 0.001 if any(time["milliseconds"] for time in kinds) else 1.0
        self._is_duration = any(time["duration"] for time in kinds)

    def read(self, row: dict[Any, Any], video: str, captions: int) -> list[Interval | None]:
        """A span for each of the row's captions. They share one, unless the row has a list of spans."""
        if self.times:
            times = [str(row[key]) for key in self.times]
            self._marked |= {found[0][0]: time for time in times if (found := _DECIMAL_MARK.search(time))}
            if len(self._marked) > 1:  # beside 2,5 the number 1.200 may be 1200
                raise LfanError(
                    f"the times {some_of(self._marked.values())} have different decimal marks. Use one, and "
                    "leave thousands unmarked."
                )
            start, end = (row[key] for key in self.times)
            return [_interval(start, end, self._unit, self._is_duration)] * captions
        for key in self.pairs:
            spans = [_interval(*pair) for pair in pairs_in(row[key])]
            if len(spans) == 1 and _is_one_pair(row[key]):
                return spans * captions
            if spans and len(spans) != captions:
                raise LfanError(
                    f"{key!r} has {len(spans)} spans for {captions} captions. Give lists of the same length."
                )
            if spans:
                return spans
        if self.frames and self._frames_of.setdefault(video, at := [row[key] for key in self.frames]) != at:
            raise LfanError(f"{video!r} has several spans, in frames. Give `start` and `end` in seconds.")
        return [None] * captions

    def cut_mark(self, video_id: str, path: str) -> str:
        """Any sign that the row's file is cut already."""
        if self.cut_marks:
            return f"a {self.cut_marks[0]!r}"
        return "a name other than its id" if path and not f"/{path}".endswith(f"/{video_id}") else ""


def pairs_in(cell: Any) -> list[tuple[Any, Any]]:
    """The starts and ends in a pair or a list of pairs, which a cell of text may spell out."""
    if isinstance(cell, str) and cell.lstrip().startswith(("[", "(")):
        cell = [re.findall(r"""[^\s,'"]+""", pair) for pair in _INNERMOST_LIST.findall(cell)]
    if not isinstance(cell, list | tuple):  # such as a date
        return []
    pairs = cell if all(isinstance(pair, list | tuple) for pair in cell) else [cell]
    has_spans = any(len(pair) == 2 and not isinstance(pair[0], dict) for pair in pairs)
    return [(start, end) for start, end in pairs] if has_spans else []


def _is_one_pair(cell: Any) -> bool:
    """And not a list of one pair."""
    return len(re.findall(r"[\[(]", str(cell))) == 1


def is_named_after(name: str, interval: Interval) -> bool:
    """Whether a file's name ends in these times, as `talk_000179_000189` and `talk-0:02:59-0:03:09` do."""
    _, *times = re.split("[_-]", name.replace("%", ":"))[-3:]
    try:
        named = [_seconds(time, 1.0) or 0 for time in times]
    except LfanError:
        return False
    return [*map(int, named)] == [*map(int, interval)]


def _start_and_end(columns: Columns, in_frames: bool) -> list[Any]:
    first: dict[str, Any] = {}
    for name, key in columns.keys.items():
        if (time := _TIME_FIELD.fullmatch(name)) and ("frame" in name) == in_frames:
            first.setdefault("start" if time["start"] else "duration" if time["duration"] else "end", key)
    end = first.get("end", first.get("duration"))
    return [first["start"], end] if "start" in first and end else []


def _interval(start: Any, end: Any, unit: float = 1.0, end_is_duration: bool = False) -> Interval | None:
    """Rounded to milliseconds, or None if there are no times. Plain numbers count `unit` seconds."""
    if _DATE.match(str(start)):  # when the caption was written
        return None
    first, last = _seconds(start, unit), _seconds(end, unit)
    if end_is_duration:
        last = None if first is None or last is None else first + last
    if first == last and first in (None, -unit):  # some corpora write -1 for no time
        return None
    if first is None or last is None:
        raise LfanError("it has only one of a start and an end. Give both, or neither for the whole video.")
    if min(first, last) <= -1:
        raise LfanError(f"the span from {first:g} to {last:g} has a negative time. Count seconds from 0.")
    # Annotation tools can round a start to just below zero.
    return max(0.0, round(first, 3)), max(0.0, round(last, 3))


def _seconds(value: Any, unit: float) -> float | None:
    if value is None or not (text := unicodedata.normalize("NFKC", str(value)).strip()):
        return None
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    number = _NUMBER.fullmatch(text)
    if number and abs(seconds := unit * float(number[1].replace(",", "."))) < MAX_SECONDS:
        return seconds
    raise LfanError(f"{text!r:.40} is not a time. Write seconds, such as 62.5, or a clock time, 0:01:02.5.")
