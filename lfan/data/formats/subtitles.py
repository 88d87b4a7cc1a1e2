"""SRT and WebVTT files as timed captions of the video that has the same stem.

The subtitle libraries lose text here: cues that begin with a blank line, and whatever resembles ASS markup.
"""

import html
import locale
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from lfan.data.formats.base import CaptionFormat
from lfan.data.formats.columns import CaptionField
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record
from lfan.io.files import read_text, split_lines
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import VIDEO_SUFFIXES

MAX_LINES_KEPT = 3  # on screen from the cue before, in rolling subtitles
LANGUAGES = {name[:2] for name in locale.locale_alias if name[2:3] == "_"} | set(
    "ara chi deu dut eng fra fre ger hin ita jpn kor nld pol por rus spa swe tur ukr zho".split()  # noqa: SIM905
)

_CLOCK = r"[0-9]++:[0-9:.,]++"
_TIMING = re.compile(rf"({_CLOCK})\s*+-++>\s*+({_CLOCK})(?:\s.*)?")
_MEANT_AS_TIMING = re.compile(r"[0-9][0-9:.,]*+\s*+-++>|\S*:[0-9]{2}[.,][0-9]{3}[^\w<]++[0-9]++:")
# Between two timing lines, these are not text: the next cue's number or name, style codes and other blocks.
_SRT_OTHER = re.compile(r"\n[0-9]++\n\Z|\n\n[0-9]++\n*+\Z|\{\\[^{}]*+\}")
_VTT_OTHER = re.compile(r"\n\n.++\n\Z|\n\n(?:NOTE|STYLE|REGION)\b.*+(?:\n.++)*+")
_LINE_BREAK = re.compile(r"<br ?/?>", re.IGNORECASE)
_MARKUP = re.compile(
    r"</?(?:[bcisu]|em|strong|ruby|rt)(?:\.[\w.-]++)?\s*+>|</?(?:v|lang|font|span)(?:[\s.][^<>]*+)?>"
    rf"|<{_CLOCK}>|\u2060",  # lfan writes that word joiner to keep text from being markup
    re.IGNORECASE,
)
_LANGUAGE = re.compile(r"\.(([a-z]{2,3})(?:[-_]\w+)*(?:\.(?:forced|sdh|cc|default))?)$", re.IGNORECASE)


class Cue(NamedTuple):
    place: str
    start: str
    end: str
    lines: list[str]


class Subtitles(CaptionFormat):
    in_folders = True

    def owns(self, file: CaptionFile) -> bool:
        return file.suffix in (".srt", ".vtt")

    def choose(self, paths: Sequence[Path], caption_field: CaptionField) -> list[Path]:
        """`caption_field` names a language. `en` takes `a.en.vtt`, else `a.en-US.vtt`, else `a.vtt`."""
        by_video: dict[Path, dict[str, list[Path]]] = defaultdict(lambda: defaultdict(list))
        for path in paths:
            video, language = _video_and_language(path)
            by_video[video][language].append(path)
        chosen = []
        for video, files in by_video.items():
            languages = list(files)
            if isinstance(caption_field, str):
                languages = _closest(languages, caption_field.lower())
            if len(languages) > 1:
                raise LfanError(
                    f"{video} has subtitles in several languages: {some_of(list(filter(None, files)))}. "
                    "Choose one with --caption-field or data.caption_field."
                )
            chosen += [path for language in languages for path in files[language]]
        if not chosen:
            raise LfanError(
                f"No subtitles are in the language {caption_field!r}, as in {paths[0]}. Name another."
            )
        return chosen

    def read(self, file: CaptionFile) -> list[Record]:
        video, language = _video_and_language(file.path.absolute())
        if language:
            file.notes.add(f"Subtitles in the language {language!r} are read.")
        cues = list(_cues(file))
        if unrolled := _unrolled(cues):
            file.notes.add("The subtitles roll, so lines that repeat the cue before are left out.")
        rows = (
            (place, {"path": video.as_posix(), "start": start, "end": end, "caption": " ".join(lines)})
            for place, start, end, lines in unrolled or cues
        )
        return replace(file, caption_field=None).records(rows)


def _video_and_language(path: Path) -> tuple[Path, str]:
    """`a` and `en` for `a.en.vtt`, as downloaders name it, unless it lies beside a video called `a.en`."""
    found = _LANGUAGE.search(path.stem)
    if found and found.start() and found[2].lower() in LANGUAGES:
        endings = (cased for ending in VIDEO_SUFFIXES for cased in (ending, ending.upper()))
        if not any(path.with_suffix(ending).exists() for ending in endings):
            return path.with_name(path.stem[: found.start()]), found[1].lower()
    return path.with_suffix(""), ""


def _closest(languages: Sequence[str], wanted: str) -> list[str]:
    if wanted in languages:
        return [wanted]
    variants = [each for each in languages if re.match(rf"{re.escape(wanted)}[-_.]", each)]
    return variants or [each for each in languages if not each]


def _cues(file: CaptionFile) -> Iterator[Cue]:
    is_vtt = file.suffix == ".vtt"
    whole = read_text(file.path) if is_vtt else file.text  # WebVTT is always UTF-8
    if is_vtt and not whole.lstrip().startswith("WEBVTT"):
        raise LfanError(f"{file.path} is not valid WebVTT. Its first line must be WEBVTT.")
    lines = [line.strip() for line in split_lines(whole.rstrip())]
    timed = [at for at, line in enumerate(lines) if _MEANT_AS_TIMING.match(line)]
    for at, following in pairwise([*timed, len(lines)]):
        if not (times := _TIMING.fullmatch(lines[at])):
            raise LfanError(
                f"{file.path}, line {at + 1}: expected times such as 00:00:01.000 --> 00:00:02.500."
            )
        between = "\n".join(["", *lines[at + 1 : following]]) + "\n" * (following < len(lines))
        text = _MARKUP.sub("", (_VTT_OTHER if is_vtt else _SRT_OTHER).sub("", between))
        text = _LINE_BREAK.sub("\n", text)
        shown = split_lines((html.unescape(text) if is_vtt else text).rstrip())[1:]
        yield Cue(f"line {at + 1}", times[1], times[2], [" ".join(line.split()) for line in shown])


def _unrolled(cues: Sequence[Cue]) -> list[Cue]:
    """Each line once, if most cues begin with the last lines of the one before. Otherwise nothing."""
    cues = [cue for cue in cues if cue.lines]
    repeated = [0, *(_lines_kept(before.lines, cue.lines) for before, cue in pairwise(cues))]
    new = [cue._replace(lines=cue.lines[count:]) for cue, count in zip(cues, repeated, strict=False)]
    # Cues that are merely equal, as when a word is said twice, do not roll.
    grows = any(count and cue.lines for cue, count in zip(new, repeated, strict=False))
    rolls = grows and 2 * sum(map(bool, repeated)) >= len(cues) - 1
    return [cue for cue in new if cue.lines] if rolls else []


def _lines_kept(before: Sequence[str], lines: Sequence[str]) -> int:
    counts = range(1, min(len(before), MAX_LINES_KEPT) + 1)
    return max((count for count in counts if before[-count:] == lines[:count]), default=0)
