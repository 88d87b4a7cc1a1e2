"""Reports on files of captions, and on the pickles that travel with them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lfan.data.clips import group_by_video, left_out
from lfan.data.formats.pickled import pickled_rows
from lfan.data.formats.rows import Annotations, Record, as_annotations
from lfan.data.ids import as_id_list
from lfan.features.store.layouts.arrays import PickledArrays
from lfan.inspection.features import describe_features
from lfan.io.pickles import read_plain_pickle
from lfan.metrics.scripts import lack_spaces


def describe_pickle(path: Path, caption_field: str | None = None) -> dict[str, Any]:
    match content := read_plain_pickle(path):
        case {"idx2word": [*words]}:
            return {"kind": "vocabulary", "words": len(words), "problems": []}
        case dict() if any(isinstance(value, np.ndarray) for value in content.values()):
            return describe_features([PickledArrays(path, content)])
        case [str() | int(), *_] | np.ndarray():
            return _describe_list(as_id_list(content, path))
    return describe_captions(as_annotations(pickled_rows(content, path), path, caption_field), path)


def describe_captions(annotations: Annotations, path: Path) -> dict[str, Any]:
    """`videos` counts clips. `notes` appears if the file could have been read in another way."""
    records, notes = annotations.records, annotations.notes
    is_bare_text = path.suffix.lower() == ".txt" and not any(
        each.interval or each.glosses for each in records
    )
    if is_bare_text and not any(record.caption for record in records):
        return _describe_list([record.video_id for record in records])
    clips = group_by_video(records)
    splits = Counter(clip.split for clip in clips)
    problems = [*(_doubts_about_lines(records) if is_bare_text else ()), *left_out(records)]
    if splits[None] and len(splits) > 1:
        problems.append(f"{splits[None]} videos have no split, though others do.")
    if timed := [clip.file_stem for clip in clips if clip.interval]:
        notes = [*notes, f"{len(timed)} clips are timed spans of {len(set(timed))} files."]
    if lack_spaces(record.caption for record in records):
        notes = [
            *notes,
            "The captions have no spaces between words, so the COCO scores count characters. "
            "Train with text.tokens=character, and give sacreBLEU --tokenize char or zh.",
        ]
    return {
        "kind": "annotations",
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


def _doubts_about_lines(records: Sequence[Record]) -> Iterator[str]:
    """Warn of text that was probably misread: any line of two words parses as an id and a caption."""
    if 2 * sum(record.video_id.isalpha() for record in records) > len(records):
        yield f"The ids look like first words. If these are {len(records)} bare captions, score with --lines."
    elif all(" " not in record.caption and record.caption[-1:].isdigit() for record in records):
        yield "The captions look like ids. If each line names one video twice, use the file as an id map."
    elif records[0].video_id.endswith(":") and len({record.video_id for record in records}) == 1:
        yield f"Every line begins with the label {records[0].video_id!r}, which is read as an id."
