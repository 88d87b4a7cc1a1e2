"""From clips to instances: one vector for each occurrence of a gloss."""

import logging
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Literal, NamedTuple

import numpy as np

from lfan.data.clips import Clip, Span
from lfan.data.formats.tables import read_table
from lfan.data.ids import without_ending
from lfan.io.files import read_text
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.sign.alignment import peak_frames

Method = Literal["labels", "spans", "ctc"]
SPAN_COLUMNS = ("videoid", "gloss", "start", "end")
FRAME_NUMBER = re.compile(r"(\d{1,12})(?:\.0)?")  # pandas writes 4.0

log = logging.getLogger(__name__)


class Frames(NamedTuple):
    features: np.ndarray  # [T, D]
    gloss_scores: np.ndarray | None = None  # log-probabilities [T, 1 + glosses]


def read_spans(path: Path, encoding: str) -> dict[str, list[Span]]:
    rows = read_table(read_text(path, encoding), path, lambda columns: set(SPAN_COLUMNS) <= set(columns))
    if rows is None:
        raise LfanError(f"{path} needs the header video_id,gloss,start,end.")
    spans: dict[str, list[Span]] = {}
    for line, row in rows:
        video_id, gloss, start, end = (row.get(column, "").strip() for column in SPAN_COLUMNS)
        frames = [int(match[1]) for match in map(FRAME_NUMBER.fullmatch, (start, end)) if match]
        if not (video_id and gloss and len(frames) == 2 and frames[0] < frames[1]):
            raise LfanError(
                f"{path}, line {line}: expected a video, a gloss, and whole frame numbers, start below end; "
                f"found {some_of([video_id, gloss, start, end])}."
            )
        spans.setdefault(without_ending(video_id), []).append(Span(gloss, frames[0], frames[1]))
    if not spans:
        raise LfanError(f"{path} holds no spans.")
    return spans


def usual_method(clips: Sequence[Clip]) -> Method:
    if any(clip.spans for clip in clips):
        return "spans"
    # The label of an isolated sign may have two words, such as "thank you"; a sentence has many glosses.
    return "ctc" if fmean(len(clip.glosses) for clip in clips) >= 2 else "labels"


def collect(
    clips: Sequence[Clip], frames_of: Callable[[Clip], Frames], method: Method, gloss_ids: Mapping[str, int]
) -> tuple[np.ndarray, list[str]]:
    """Instances [n, D] and their glosses. A recording that several joined clips share counts once."""
    found: dict[object, tuple[np.ndarray, str]] = {}
    left_out = []
    for clip in track(clips, "Collecting instances"):
        frames = frames_of(clip)
        if method == "labels":
            found[clip.video_id] = frames.features.mean(axis=0), " ".join(clip.glosses) or clip.captions[0]
            continue
        spans = clip.spans if method == "spans" else list(_aligned_spans(clip, frames, gloss_ids))
        if not spans:
            left_out.append(clip.video_id)
        for place, span in enumerate(spans):
            if span.end > len(frames.features):
                raise LfanError(
                    f"A span of {clip.video_id!r} ends at {span.end}, but it has {len(frames.features)} "
                    "frames. Spans count rows of the features, from 0."
                )
            middle = frames.features[(span.start + span.end) // 2].copy()
            found.setdefault(span.source or (clip.video_id, place), (middle, span.gloss))
    if not found:
        raise LfanError(f"No clip gave an instance by {method}. Give --spans, or choose other --instances.")
    if left_out:
        log.warning("%d clips gave no instance by %s: %s.", len(left_out), method, some_of(left_out))
    vectors, glosses = zip(*found.values(), strict=True)
    return np.stack(vectors), list(glosses)


def _aligned_spans(clip: Clip, frames: Frames, gloss_ids: Mapping[str, int]) -> Iterator[Span]:
    """A one-frame span at each gloss's CTC peak. Glosses that training never saw are aligned as blanks."""
    if frames.gloss_scores is None:
        raise LfanError(
            "CTC alignment needs a run that was trained with objectives.gloss_ctc. Or give --spans."
        )
    known = [place for place, gloss in enumerate(clip.glosses) if gloss in gloss_ids]
    peaks = peak_frames(frames.gloss_scores, [gloss_ids[clip.glosses[place]] for place in known])
    sources = [span.source for span in clip.spans] if len(clip.spans) == len(clip.glosses) else None
    for place, peak in zip(known, peaks or [], strict=False):
        yield Span(clip.glosses[place], peak, peak + 1, sources[place] if sources else None)
