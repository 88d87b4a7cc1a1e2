"""Timed captions, and the two subtitle formats. A caption stays text in both."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

from lfan.inference.results import Shot

WORD_JOINER = "\u2060"  # invisible
SHORTEST_CUE, CHARACTERS_PER_SECOND = 1.25, 20  # the time that reading takes
SCRIPTS_WITH_FULL_STOPS = ("LATIN", "GREEK", "CYRILLIC")


@dataclass(frozen=True)
class Segment:
    """`start` and `end` are in seconds on the player's clock."""

    start: float
    end: float
    caption: str


def cues_of(shots: Iterable[Shot]) -> list[Segment]:
    return merge_repeats(Segment(shot.start, shot.end, shot.caption) for shot in shots if not shot.blank)


def merge_repeats(segments: Iterable[Segment]) -> list[Segment]:
    """Join segments that touch and have the same caption."""
    merged: list[Segment] = []
    for segment in segments:
        touches = merged and (merged[-1].end, merged[-1].caption) == (segment.start, segment.caption)
        merged.append(replace(segment, start=merged.pop().start) if touches else segment)
    return merged


def as_sentence(caption: str) -> str:
    """With a capital and a full stop, unless it has its own case or ending, or is in another script."""
    letters = (unicodedata.name(character, "") for character in caption if character.isalpha())
    is_bare = caption.islower() and caption[-1].isalnum()
    if is_bare and all(name.startswith(SCRIPTS_WITH_FULL_STOPS) for name in letters):
        return f"{caption[0].title()}{caption[1:]}."
    return caption


def readable(segments: Iterable[Segment]) -> list[Segment]:
    """A sentence for each segment. To be read, one may delay the next, but only to the middle of its shot."""
    cues: list[Segment] = []
    shots = [segment for segment in segments if segment.caption.strip()]
    for shot in shots:
        start, text = shot.start, as_sentence(shot.caption.strip())
        if cues:
            if shot is shots[-1]:  # nothing is shown after the video's end, so it begins early instead
                start = min(start, shot.end - _reading_time(text))
            read_by = cues[-1].start + _reading_time(cues[-1].caption)
            start = max(start, min(read_by, (shot.start + shot.end) / 2))
            cues[-1] = replace(cues[-1], end=min(cues[-1].end, start))
        cues.append(Segment(start, max(shot.end, start + _reading_time(text)), text))
    return cues


def _reading_time(text: str) -> float:
    return max(SHORTEST_CUE, len(text) / CHARACTERS_PER_SECOND)


def to_srt(segments: Iterable[Segment], *, sentences: bool = False) -> str:
    """`sentences` gives each cue a capital, a full stop and time to be read."""
    segments = readable(segments) if sentences else segments
    # SRT has no escapes, so whatever would begin a tag, a style code or a timing line is broken up.
    return _cues(segments, ",", lambda text: re.sub(r"[<{\\]|--(?=>)", rf"\g<0>{WORD_JOINER}", text))


def to_vtt(segments: Iterable[Segment], *, sentences: bool = False) -> str:
    segments = readable(segments) if sentences else segments
    return "WEBVTT\n\n" + _cues(segments, ".", lambda text: html.escape(text, quote=False))


SUBTITLE_FORMATS = {"srt": to_srt, "vtt": to_vtt}


def _cues(segments: Iterable[Segment], decimal_mark: str, escape: Callable[[str], str]) -> str:
    def clock(time: float) -> str:
        seconds, milliseconds = divmod(round(time * 1000), 1000)
        minutes, seconds = divmod(seconds, 60)
        return f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02}{decimal_mark}{milliseconds:03}"

    return "".join(
        f"{number}\n{clock(cue.start)} --> {clock(cue.end)}\n{escape(' '.join(cue.caption.split()))}\n\n"
        for number, cue in enumerate((cue for cue in segments if cue.caption.strip()), start=1)
    )
