"""The start and end of a timed caption, in seconds."""

import re
import unicodedata
from typing import Any

from lfan.data.ids import Interval
from lfan.runtime.errors import LfanError

MAX_SECONDS = 1e7  # about four months; a larger number is a date or is not in seconds

_DATE = re.compile(r"\s*[0-9]{1,4}([-/])[0-9]{1,2}\1[0-9]{1,4}")
_CLOCK = re.compile(r"(?:([0-9]{1,4}):)?([0-9]{1,4}):([0-5]?[0-9](?:[.,][0-9]+)?)")
# A comma before exactly three digits may separate thousands, so it is not taken for a decimal comma.
_NUMBER = re.compile(r"([-+]?(?:[0-9]+(?:\.[0-9]*|,(?![0-9]{3}\b)[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?) ?s?")


def as_interval(start: Any, end: Any, unit: float = 1.0, end_is_duration: bool = False) -> Interval | None:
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
