"""Reports on files of captions, and on the pickles that travel with them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lfan.data.clips import group_by_video, left_out
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.records import Annotations, read_file
from lfan.data.ids import as_id_list
from lfan.features.store.layouts.arrays import PickledArrays
from lfan.inspection.features import describe_features
from lfan.metrics.scripts import lack_spaces


def describe_pickle(path: Path, caption_field: str | None = None) -> dict[str, Any]:
    file = CaptionFile(path, caption_field=caption_field)
    match content := file.content:
        case {"idx2word": [*words]}:
            return {"kind": "vocabulary", "words": len(words), "problems": []}
        case dict() if any(isinstance(value, np.ndarray) for value in content.values()):
            return describe_features([PickledArrays(path, content)])
        case [str() | int(), *_] | np.ndarray():
            return _describe_list(as_id_list(content, path))
    return describe_captions(read_file(file), path)


def describe_captions(annotations: Annotations, path: Path) -> dict[str, Any]:
    """`videos` counts clips. `notes` appears if the file could have been read in another way."""
    records, notes = annotations.records, annotations.notes
    if path.suffix.lower() == ".txt" and not any(record.caption or record.interval for record in records):
        return _describe_list([record.video_id for record in records])
    clips = group_by_video(records)
    splits = Counter(clip.split for clip in clips)
    problems = [*annotations.doubts, *left_out(records)]
    if broken := sum(record.lacks_words for record in records):
        problems.append(f"{broken} captions have lost rare words: training skips them, and scoring refuses.")
    if splits[None] and len(splits) > 1:
        problems.append(f"{splits[None]} videos have no split, though others do.")
    if timed := [clip.file_stem for clip in clips if clip.interval]:
        notes = [*notes, f"{len(timed)} clips are timed spans of {len(set(timed))} files."]
    if lack_spaces(record.caption for record in records):
        notes = [*notes, "The captions have no spaces between words. Train with text.tokens=character."]
    return {
        "kind": "annotations",
        "format": annotations.format,
        "videos": len(clips),
        "captions": sum(len(clip.captions) for clip in clips),
        "splits": {split: count for split, count in splits.items() if split},
        "first_ids": [clip.video_id for clip in clips[:3]],
        **({"notes": notes} if notes else {}),
        "problems": problems,
    }


def _describe_list(names: Sequence[str]) -> dict[str, Any]:
    """Ids or words, with no captions."""
    return {"kind": "list", "entries": len(names), "first": list(names[:3]), "problems": []}
