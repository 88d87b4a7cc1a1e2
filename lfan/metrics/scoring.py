"""Scoring a file of predictions against a file of references."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from lfan.data.annotations.records import Record, read_records
from lfan.data.clips import Clip, group_by_video
from lfan.data.ids import read_id_map
from lfan.io.files import read_text, split_lines
from lfan.metrics import SCORERS
from lfan.metrics.scorer import Scores
from lfan.runtime.errors import LfanError, some_of
from lfan.video.discovery import Paths, as_paths

log = logging.getLogger(__name__)


def score(
    predictions: str | Path,
    references: Paths,
    *,
    lines: bool = False,
    reference_lines: bool = False,
    sacrebleu: bool = False,
    tokenize: str | None = None,
    id_prefix: str = "",
    id_map: str | Path | None = None,
    caption_field: str | None = None,
    encoding: str = "utf-8",
    meteor: bool = True,
) -> Scores:
    """COCO scores, or sacreBLEU's with its `tokenize`, times 100, on the videos that the predictions name.

    With `lines`, the file holds one bare caption a line, in the order of the references' videos; with
    `reference_lines`, so do the references. Otherwise `id_prefix` is put before each predicted id, and
    `id_map` names a file of id pairs. `caption_field` picks among the references' fields, such as `chCap`.
    """
    if tokenize and not sacrebleu:
        raise LfanError("--tokenize is an option of sacreBLEU. Add --sacrebleu.")
    kind = "sacrebleu" if sacrebleu else "coco"
    config = SCORERS[kind].Config.parse(
        {"type": kind} | ({"tokenize": tokenize} if tokenize else {}), "--tokenize"
    )
    read = _numbered_records if reference_lines else partial(read_records, caption_field=caption_field)
    clips = group_by_video(record for path in as_paths(references) for record in read(path, encoding))
    path = Path(predictions)
    if lines or reference_lines:
        predicted = _by_line(path, encoding, clips)
    else:
        pairs = [(id_prefix + record.video_id, record.caption) for record in read_records(path, encoding)]
        predicted = _by_id(path, pairs, clips, read_id_map(Path(id_map), encoding) if id_map else {})
    log.info("Scoring %d of the %d videos that have references.", len(predicted), len(clips))
    scored = {clip.video_id: clip.captions for clip in clips if clip.video_id in predicted}
    return SCORERS[kind](scored, config).all_scores(predicted, with_meteor=meteor)


def _numbered_records(path: Path, encoding: str) -> list[Record]:
    lines = [" ".join(line.split()) for line in split_lines(read_text(path, encoding).rstrip())]
    if "" in lines:
        raise LfanError(f"{path}, line {lines.index('') + 1}, is empty. Every video needs a reference.")
    return [Record(f"line {number}", line) for number, line in enumerate(lines, start=1)]


def _by_line(path: Path, encoding: str, clips: Sequence[Clip]) -> dict[str, str]:
    captions = split_lines(read_text(path, encoding))
    while len(captions) > len(clips) and not captions[-1].strip():
        captions.pop()
    if len(captions) != len(clips):
        raise LfanError(
            f"{path} has {len(captions)} lines, but the references have {len(clips)} videos. "
            "--lines needs one caption for each, in the references' order. If the references have no "
            "ids either, use --reference-lines."
        )
    return {clip.video_id: caption for clip, caption in zip(clips, captions, strict=True)}


def _by_id(
    path: Path, pairs: Sequence[tuple[str, str]], clips: Sequence[Clip], id_map: Mapping[str, str]
) -> dict[str, str]:
    known = {clip.file_stem: clip.video_id for clip in clips} | {
        clip.video_id: clip.video_id for clip in clips
    }
    ids = [known.get(name) or known.get(id_map.get(name, "")) or name for name, _ in pairs]
    if unknown := [video_id for video_id in dict.fromkeys(ids) if video_id not in known]:
        raise LfanError(
            f"{path} names videos that have no references: {some_of(unknown, 3)}. The references name "
            f"{some_of([clip.video_id for clip in clips], 3)}. If the files spell ids differently, use "
            "--id-prefix or --id-map. If the predictions have no ids, use --lines."
        )
    if repeated := [video_id for video_id, count in Counter(ids).items() if count > 1]:
        raise LfanError(f"{path} has several predictions for {some_of(repeated)}. Keep one for each video.")
    return {video_id: caption for video_id, (_, caption) in zip(ids, pairs, strict=True)}
