"""SRT and WebVTT files as timed captions of the video that has the same stem."""

import html
import re
from pathlib import Path

from lfan.data.formats.base import CaptionFormat
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record, numbered
from lfan.io.files import read_text, split_lines
from lfan.runtime.errors import LfanError

MAX_CUE_CHARACTERS = 10_000  # the libraries' time grows with the square of a cue's length

_TIMING_LINE = re.compile(r"[0-9][0-9:.,]*+\s*+-++>")

Cue = tuple[float | str, float | str, str]  # start, end and text


class Subtitles(CaptionFormat):
    in_folders = True

    def owns(self, file: CaptionFile) -> bool:
        return file.suffix in (".srt", ".vtt")

    def read(self, file: CaptionFile) -> list[Record]:
        is_srt = file.suffix != ".vtt"
        whole = file.text if is_srt else read_text(file.path)  # WebVTT is always UTF-8
        lines = [line.strip() for line in split_lines(whole.strip())]
        timings = length = 0
        for number, line in enumerate(lines, start=1):
            if _TIMING_LINE.match(line):
                timings, length = timings + 1, 0
            if (length := length + len(line) + 1) > MAX_CUE_CHARACTERS:
                raise LfanError(
                    f"{file.path}, line {number}: a cue is over the limit of {MAX_CUE_CHARACTERS:,} "
                    "characters. Check that this is a subtitle file."
                )
        cues = _srt_cues("\n".join(lines)) if is_srt else _webvtt_cues("\n".join(lines), file.path)
        # Both libraries pass over a cue whose times are mistyped, or join it to the one before.
        if len(cues) != timings:
            raise LfanError(
                f"{file.path} has {timings} lines with `-->`, but {len(cues)} cues can be read. Check that "
                "each has two whole times, some text, and an empty line before it."
            )
        video = file.path.absolute().with_suffix("").as_posix()
        rows = ({"path": video, "start": start, "end": end, "caption": text} for start, end, text in cues)
        return file.records(numbered(rows, "cue"))


def _srt_cues(text: str) -> list[Cue]:
    from pysubs2 import SSAFile

    cues = SSAFile.from_string(text, format_="srt")
    return [(cue.start / 1000, cue.end / 1000, cue.plaintext) for cue in cues]


def _webvtt_cues(text: str, path: Path) -> list[Cue]:
    """pysubs2 reads WebVTT too, but takes its comments and cue names for text."""
    import webvtt
    from webvtt.errors import MalformedCaptionError, MalformedFileError

    try:
        return [(cue.start, cue.end, html.unescape(cue.text)) for cue in webvtt.from_string(text).captions]
    except (MalformedCaptionError, MalformedFileError, ValueError) as error:
        raise LfanError(
            f"{path} is not valid WebVTT: {error!s:.200}. Mend it in a subtitle editor."
        ) from error
