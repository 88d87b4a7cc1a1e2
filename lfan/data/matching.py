"""Pairing annotated clips with the videos or features that are at hand."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lfan.data.clips import Clip
from lfan.data.ids import Interval, file_path, nfc, split_timed_id, timed_id, without_ending
from lfan.runtime.errors import LfanError, some_of
from lfan.video.excerpts import OVERHANG
from lfan.video.frame_folder import open_video
from lfan.video.reader import VideoError

LENGTH_SLACK = 0.5  # seconds; a video that fits both readings this closely decides nothing

log = logging.getLogger(__name__)


class Names:
    """A set of ids, in which a video can be looked up under any spelling of its name or path."""

    def __init__(self, names: Iterable[str]) -> None:
        self.exact = dict.fromkeys(names)
        # Other programs often keep features under a video's file name, ending and all.
        endings_first = sorted(self.exact, key=lambda name: name == without_ending(name))
        self.by_path = {_spelling(name): name for name in endings_first}
        self.by_tail: dict[str, list[str]] = defaultdict(list)
        for path, name in self.by_path.items():
            for tail in _tails(path)[1:]:
                self.by_tail[tail].append(name)

    def find(self, name: str, other_name: str | None = None) -> str | None:
        """The id that `name` stands for, or else the one that its other name in an id map stands for."""
        found = self._closest(name)
        if len(found) != 1 and other_name:
            found = self._closest(other_name) or found
        if len(found) > 1:
            raise LfanError(f"{name!r} could be any of {some_of(found)}. Give its folder as well.")
        return found[0] if found else None

    def _closest(self, name: str) -> list[str]:
        """The id that is `name`, or those that differ from it only by leading folders."""
        if name in self.exact:
            return [name]
        path = _spelling(name)
        shorter = [self.by_path[tail] for tail in _tails(path) if tail in self.by_path]
        return shorter[:1] or self.by_tail.get(path, [])


def match_files(
    clips: Sequence[Clip], stems: Collection[str], id_map: dict[str, str]
) -> tuple[list[Clip], list[str]]:
    """The clips whose file is among `stems`, with that file's id as `file_stem`, and the ids of the rest.

    A timed clip is found if `stems` has its file or its own `store_id`. Where `stems` maps an id to the
    file's Path, that path settles which of `cats/1` and `dogs/1` a lone `1` is.
    """
    names = Names(stems)
    other_name = {nfc(name): other for name, other in id_map.items()}
    stored_spans = Names(stem for stem, interval in map(split_timed_id, stems) if interval)
    found, missing, corrected = [], [], []
    for clip in clips:
        stem = _find(clip, names, other_name)
        if stem is None and (span := clip.interval or clip.lone_span):
            stem = _find(clip, stored_spans, other_name)
            stem = stem if stem and timed_id(stem, span) in names.exact else None
        file = stems.get(stem) if isinstance(stems, Mapping) else None
        if stem is None or (isinstance(file, Path) and _lies_elsewhere(clip, stem, file, other_name)):
            missing.append(clip.video_id)
            continue
        if span := clip.lone_span:
            if isinstance(file, Path):
                is_timed = _holds_more_than(span, file, guess=bool(clip.interval))
            else:
                is_timed = bool(clip.interval) or timed_id(stem, span) in names.exact
            if is_timed != bool(clip.interval):
                clip = replace(clip, interval=span if is_timed else None)
                corrected.append(clip)
        found.append((clip, stem))
    for is_timed, count in Counter(bool(clip.interval) for clip in corrected).items():
        verdict = "longer than their spans, which are cut out" if is_timed else "cut to their spans already"
        log.info("%d videos are %s.", count, verdict)
    _refuse_rivals(found)
    return [replace(clip, file_stem=stem) for clip, stem in found], missing


def _holds_more_than(span: Interval, file: Path, guess: bool) -> bool:
    """Whether the file is the span's source, rather than the span cut out of it."""
    if file.is_dir():  # a folder of frames does not tell its rate
        return guess
    try:
        video = open_video(file)
    except VideoError:  # reading the video says why
        return guess
    start, end = span
    misfit_as_cut = abs(video.duration - (end - start))
    misfit_as_source = max(0.0, end - video.start - video.duration)
    if guess:  # times that fit neither reading stay, to be refused when the video is read
        return misfit_as_cut > min(OVERHANG, misfit_as_source - LENGTH_SLACK)
    return misfit_as_source < misfit_as_cut - LENGTH_SLACK


def _spelling(name: str) -> str:
    """Windows allows no `:` in a name, so OpenASL's script writes `%` for it."""
    return nfc(file_path(name)).replace(":", "%")


def _tails(path: str) -> list[str]:
    """`a/b/c`, `b/c` and `c`."""
    parts = path.split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _find(clip: Clip, names: Names, other_name: Mapping[str, str]) -> str | None:
    name = clip.path if clip.path and "/" in clip.path else clip.file_stem
    return names.find(name, other_name.get(nfc(clip.file_id)))


def _lies_elsewhere(clip: Clip, stem: str, file: Path, other_name: Mapping[str, str]) -> bool:
    """Whether the clip needs its folder to tell it from others, and the file is in a different one."""
    if "/" not in clip.file_stem or "/" in stem or nfc(clip.file_id) in other_name:
        return False
    return nfc(clip.file_stem.split("/")[-2]) != nfc(file.absolute().parent.name)


def _refuse_rivals(found: Iterable[tuple[Clip, str]]) -> None:
    claims: dict[str, str] = {}
    for clip, stem in found:
        first = claims.setdefault(stem, clip.file_stem)
        if first != clip.file_stem and "/" in first + clip.file_stem:
            raise LfanError(
                f"The captions name both {first!r} and {clip.file_stem!r}, but there is only one such "
                f"video, {stem!r}. Name the folder that holds them all, or spell one file in one way."
            )
