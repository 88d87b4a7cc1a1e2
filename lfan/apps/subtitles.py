"""Timed captions, and the two subtitle formats. A caption stays text in both."""

import html
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

WORD_JOINER = "\u2060"  # invisible


@dataclass(frozen=True)
class Segment:
    """`start` and `end` are in seconds on the player's clock."""

    start: float
    end: float
    caption: str


def merge_repeats(segments: Iterable[Segment]) -> list[Segment]:
    """Join segments that touch and have the same caption."""
    merged: list[Segment] = []
    for segment in segments:
        touches = merged and (merged[-1].end, merged[-1].caption) == (segment.start, segment.caption)
        merged.append(replace(segment, start=merged.pop().start) if touches else segment)
    return merged


def to_srt(segments: Iterable[Segment]) -> str:
    # SRT has no escapes, so whatever would begin a tag, a style code or a timing line is broken up.
    return _cues(segments, ",", lambda text: re.sub(r"[<{\\]|--(?=>)", rf"\g<0>{WORD_JOINER}", text))


def to_vtt(segments: Iterable[Segment]) -> str:
    return "WEBVTT\n\n" + _cues(segments, ".", lambda text: html.escape(text, quote=False))


SUBTITLE_FORMATS = {"srt": to_srt, "vtt": to_vtt}


def _cues(segments: Iterable[Segment], decimal_mark: str, escape: Callable[[str], str]) -> str:
    def clock(time: float) -> str:
        seconds, milliseconds = divmod(round(time * 1000), 1000)
        return (
            f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{decimal_mark}{milliseconds:03}"
        )

    return "".join(
        f"{number}\n{clock(cue.start)} --> {clock(cue.end)}\n{escape(' '.join(cue.caption.split()))}\n\n"
        for number, cue in enumerate((cue for cue in segments if cue.caption.strip()), start=1)
    )
