"""From a library file to the captions that a person has corrected, and the clips that those belong to."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from lfan.checkpoint.model_folder import DESCRIPTION, Checkpoint
from lfan.checkpoint.provenance import write_trained_on
from lfan.checkpoint.terms import OWN_DATA, terms_of
from lfan.data.clips import Clip
from lfan.data.ids import timed_id
from lfan.data.leaks import Identity, identify
from lfan.features.featurizer import Featurizer
from lfan.features.frames import PreparedVideo
from lfan.features.recipe import Recipe
from lfan.features.store.source import Fingerprinter
from lfan.finetuning.first_listings import corrected_paths
from lfan.inference.captioner import Captioner
from lfan.inference.library.listing import absolute
from lfan.inference.library.reading import LibraryRow, read_library
from lfan.inference.teacher import column_of
from lfan.io.files import exclusive
from lfan.ranking.corrections import RECIPE, STREAM, Corrections, as_bytes
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.video.blank import read_showing
from lfan.video.discovery import find_videos
from lfan.video.excerpts import ClipSource, Excerpt, VideoPart, clip_of, file_of
from lfan.video.frame_folder import open_video
from lfan.video.reader import Video, VideoError

MOST_TRIMMED, STEPS = 0.1, 15  # a share of the clip, at either end; all 31 parts fit one decoding pass

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Correction:
    clip: Clip
    source: ClipSource
    content: str  # a digest of the file, then `@start-end` for a shot

    @property
    def identity(self) -> Identity:
        return identify(self.clip, {}, self.content)


def refuse_converted_library(file: Path, encoding: str) -> None:
    """Read as an ordinary spreadsheet, all its captions would pass for a person's."""
    if any(re.search(r'"\w{12}"\]$', cell) for cell in column_of(file, encoding, "record")):
        raise LfanError(f'{file} is a library file in another format. Save it as "CSV UTF-8".')


def find_corrections(
    file: Path, videos: Path, skip_missing: bool, load: Callable[[], Captioner]
) -> list[Correction]:
    """`load` gives the model that wrote the file, which only the first release's files need."""
    rows, files, hashes = read_library(file), find_videos(videos), Fingerprinter()
    by_path = {absolute(path): name for name, path in files.items()}

    def name_of(row: LibraryRow) -> str | None:
        """The id here of the very file that was captioned. The first format knew only its size."""
        for name in filter(files.__contains__, [by_path.get(str(row.path), ""), row.video_id]):
            source = hashes.describe(files[name])
            if source.fingerprint == row.fingerprint or (
                not row.fingerprint and row.stamp.startswith(f"{source.size}:")
            ):
                return name
        return None

    older = corrected_paths(file, rows, lambda row: files.get(name_of(row) or ""), load)
    found: dict[str, Correction] = {}
    missing = []
    for row in rows:
        if not (row.corrected or row.path in older) or not row.caption.strip():
            continue
        if not (name := name_of(row)):
            missing.append(row.video_id)
            continue
        span = None if row.start is None or row.end is None else (row.start, row.end)
        source = VideoPart(files[name], *span) if span else files[name]
        clip = Clip(timed_id(name, span), name, captions=[row.caption.strip()], interval=span)
        content = hashes.describe(source).fingerprint
        first = found.setdefault(content, Correction(clip, source, content)).clip
        if first.captions != clip.captions:
            raise LfanError(
                f"{first.video_id!r} and {clip.video_id!r} are the same footage, but {file} corrects them "
                "differently. Give both one caption."
            )
    if missing:
        _report_missing(missing, videos, skip_missing)
    if not found:
        raise LfanError(
            f"None of the {len(rows)} captions in {file} is a correction, and a model learns nothing from "
            "its own. Correct some in that file, and save it."
        )
    log.info(
        "%d of the %d captions in %s are corrections. The rest are left out.", len(found), len(rows), file
    )
    return list(found.values())


def to_keep(corrections: Sequence[Correction]) -> Corrections:
    featurizer, captions, thumbnails = Featurizer(Recipe.model_validate(RECIPE), torch.device("cpu")), {}, {}
    for each in track(corrections, "Reading the corrected clips"):
        if (seen := _thumbnails(featurizer, each.source)) is None:
            log.warning(
                "%r is blank, so no model sees it. Only the file keeps its caption.", each.clip.video_id
            )
        else:
            captions[each.content], thumbnails[each.content] = each.clip.captions[0], seen
    return Corrections(captions, thumbnails)


def as_rows(corrections: Sequence[Correction], videos: Path) -> list[dict[str, object]]:
    """For an ordinary caption file."""
    return [
        {"path": file_of(it.source).absolute().relative_to(videos.absolute()).as_posix()}
        | dict(zip(("start", "end"), it.clip.interval or (), strict=False))
        | {"caption": it.clip.captions[0]}
        for it in corrections
    ]


def write_corrected(model: Checkpoint, known: list[Identity], out: Path) -> None:
    """A lone model folder, with the weights that `model` was read with. Writing it again changes nothing."""
    sources = tuple(dict.fromkeys([*terms_of(model.folder, model.description), OWN_DATA]))
    model = replace(model, description=model.description.model_copy(update={"made_from": sources}))
    if not out.is_file() and not any(out.glob("[!.]*")):
        with exclusive(out):
            write_trained_on(out, known)
            model.write(out)
    elif not (out / DESCRIPTION).exists() or not _is_same(Checkpoint.read(out), model):
        raise LfanError(f"{out} exists and holds something else. Choose a new or empty folder for --out.")


def _is_same(saved: Checkpoint, model: Checkpoint) -> bool:
    return (
        (saved.description, saved.corrections.captions) == (model.description, model.corrections.captions)
        and saved.weights.keys() == model.weights.keys()
        and all(tensor.equal(model.weights[name]) for name, tensor in saved.weights.items())
    )


def _report_missing(ids: Sequence[str], videos: Path, skip: bool) -> None:
    fault = (
        f"These corrected videos are not in {videos} as they were captioned: {some_of(dict.fromkeys(ids))}."
    )
    if not skip:
        raise LfanError(
            f"{fault} If they were renamed or changed, run `lfan caption` again. To go on without them, "
            "set data.skip_missing=true."
        )
    log.warning("%s They are left out.", fault)


def _thumbnails(featurizer: Featurizer, source: ClipSource) -> np.ndarray | None:
    """Of the clip without its end, whole, and without its beginning, by steps. None if it is blank."""

    def read(clips: Sequence[Video]) -> Iterator[tuple[int, PreparedVideo | VideoError]]:
        return featurizer.read_clips(clips, [[STREAM]] * len(clips))

    video = open_video(file_of(source))
    whole = dict(read_showing(read, clip_of(video, source)))[0]  # as a captioner reads it
    if isinstance(whole, VideoError):
        raise whole
    if whole is None:
        return None
    start, length = whole.video.start, whole.video.duration
    trims = MOST_TRIMMED * length * np.arange(-STEPS, STEPS + 1) / STEPS
    parts = [Excerpt(video, start + max(trim, 0), start + length + min(trim, 0)) for trim in trims]
    seen = dict(read(parts)) | {STEPS: whole}
    readable = [it for _, it in sorted(seen.items()) if not isinstance(it, VideoError)]
    return np.stack([as_bytes(featurizer.run(it)[STREAM]) for it in readable])
