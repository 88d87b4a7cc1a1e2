"""Every caption file or folder, whatever its layout, as a flat list of records."""

import logging
import posixpath
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from lfan.data.formats.binary_tables import parquet_rows, workbook_rows
from lfan.data.formats.columns import CaptionField
from lfan.data.formats.json_layouts import json_lines_rows, json_rows
from lfan.data.formats.pickled import pickled_rows
from lfan.data.formats.rows import Annotations, Record, Rows, as_annotations, known_split, split_name
from lfan.data.formats.sign_language import GFSLT_SUFFIXES, gfslt_rows
from lfan.data.formats.subtitles import SUBTITLE_SUFFIXES, subtitle_rows
from lfan.data.formats.text_layouts import text_rows
from lfan.io.files import read_text
from lfan.io.pickles import PICKLE_SUFFIXES, read_plain_pickle
from lfan.runtime.errors import LfanError, some_of

__all__ = ["Record", "as_prediction_list", "caption_files", "read_annotations", "read_records", "split_name"]

# What a Hugging Face `videofolder` calls its captions. Their `file_name` is relative to the file itself.
METADATA_NAMES = ("metadata.csv", "metadata.jsonl", "metadata.parquet")

log = logging.getLogger(__name__)


def read_records(path: Path, encoding: str = "utf-8", caption_field: CaptionField = None) -> list[Record]:
    """`caption_field` names the one field to read captions from, such as VATEX's `chCap`."""
    annotations = read_annotations(path, encoding, caption_field)
    for note in annotations.notes:
        log.info("%s: %s", path, note)
    return annotations.records


def read_annotations(path: Path, encoding: str = "utf-8", caption_field: CaptionField = None) -> Annotations:
    if path.is_dir():
        return _read_folder(path, encoding, caption_field)
    annotations = as_annotations(_rows(path, encoding, caption_field), path, caption_field)
    if path.name in METADATA_NAMES:
        folder = path.absolute().parent.as_posix()
        annotations.records = [
            replace(record, path=record.path and posixpath.normpath(posixpath.join(folder, record.path)))
            for record in annotations.records
        ]
    return annotations


def caption_files(folder: Path) -> list[Path]:
    """The metadata files of a `videofolder`, or else the subtitle files below the folder."""
    below = sorted(file for file in folder.rglob("*") if not file.name.startswith(".") and file.is_file())
    metadata = [file for file in below if file.name in METADATA_NAMES]
    return metadata or [file for file in below if file.suffix.lower() in SUBTITLE_SUFFIXES]


def as_prediction_list(captions: Mapping[str, str]) -> list[dict[str, str]]:
    """The JSON layout in which lfan writes captions."""
    return [{"video_id": video_id, "caption": caption} for video_id, caption in captions.items()]


def _rows(path: Path, encoding: str, caption_field: CaptionField) -> Rows:
    suffix = path.suffix.lower()
    if suffix in GFSLT_SUFFIXES:
        return gfslt_rows(path)
    if suffix in PICKLE_SUFFIXES:
        return pickled_rows(read_plain_pickle(path), path)
    if suffix in SUBTITLE_SUFFIXES:
        return subtitle_rows(path, encoding)
    if suffix == ".json":
        return json_rows(path, encoding)
    if suffix in (".jsonl", ".ndjson"):
        return json_lines_rows(path, encoding)
    if suffix in (".xlsx", ".xlsm"):
        return workbook_rows(path, caption_field)
    if suffix == ".parquet":
        return parquet_rows(path, caption_field)
    if suffix in (".xls", ".ods", ".numbers"):
        raise LfanError(f"{path} is a kind of spreadsheet that lfan does not read. Save it as .xlsx or CSV.")
    return text_rows(read_text(path, encoding), path, caption_field)


def _read_folder(folder: Path, encoding: str, caption_field: CaptionField) -> Annotations:
    """A file below a folder such as `train` is in that split, unless its rows say otherwise."""
    if not (files := caption_files(folder)):
        raise LfanError(
            f"{folder} is a folder with no subtitles and no metadata.csv. Name a file of captions."
        )
    if twice := [
        str(name) for name, count in Counter(file.with_suffix("") for file in files).items() if count > 1
    ]:
        raise LfanError(f"{folder} has the same captions in two formats: {some_of(twice)}. Keep one of each.")
    whole = Annotations()
    for file in files:
        part = read_annotations(file, encoding, caption_field)
        split = next(filter(None, map(known_split, file.relative_to(folder).parts)), None)
        whole.records += [replace(record, split=record.split or split) for record in part.records]
        whole.notes += [note for note in part.notes if note not in whole.notes]
    return whole
