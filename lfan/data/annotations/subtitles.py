"""SRT and WebVTT files as timed captions of the video that has the same stem."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from lfan.data.annotations.rows import Rows
from lfan.io.files import read_text
from lfan.runtime.errors import LfanError

SUBTITLE_SUFFIXES = (".srt", ".vtt")

_SRT_STYLE = re.compile(r"</?(?:[biu]|font\b[^<>]*)>|\{\\[^{}]*\}", re.IGNORECASE)
_TIMING_LINE = re.compile(r"^[ \t]*[0-9][0-9:.,]*[ \t]*-+>", re.MULTILINE)

Cue = tuple[object, object, str]  # start, end and text


def subtitle_rows(path: Path, encoding: str) -> Rows:
    import srt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    is_srt = path.suffix.lower() == ".srt"
    text = re.sub(r"[ \t]*+(\r\n?|\n)", "\n", read_text(path, encoding if is_srt else "utf-8").strip())
    remedy = f"{path} is not valid {'SRT' if is_srt else 'WebVTT'}"
    try:
        cues = list(_srt_cues(text) if is_srt else _webvtt_cues(text))
    except (srt.SRTParseError, MalformedCaptionError, MalformedFileError, ValueError, OverflowError) as error:
        raise LfanError(f"{remedy}: {error!s:.200}. Mend it in a subtitle editor.") from error
    # Both libraries pass over a cue whose times are mistyped, or join it to the one before.
    if len(cues) < (timings := len(_TIMING_LINE.findall(text))):
        raise LfanError(
            f"{remedy}: only {len(cues)} of its {timings} cues can be read. Check that each has two whole "
            "times, some text, and an empty line before it."
        )
    video = path.absolute().with_suffix("").as_posix()
    for number, (start, end, caption) in enumerate(cues, start=1):
        yield f"cue {number}", {"path": video, "start": start, "end": end, "caption": caption}


def _srt_cues(text: str) -> Iterator[Cue]:
    import srt

    for cue in srt.parse(text + "\n"):
        yield cue.start.total_seconds(), cue.end.total_seconds(), _SRT_STYLE.sub("", cue.content)


def _webvtt_cues(text: str) -> Iterator[Cue]:
    import webvtt

    for cue in webvtt.from_string(text):
        yield cue.start, cue.end, html.unescape(cue.text)
