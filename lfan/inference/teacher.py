"""Captions written by a model, in a file that its user can correct."""

import csv
import io
import logging
import re
from dataclasses import replace
from pathlib import Path

from lfan.data.clips import group_by_video
from lfan.data.formats.records import read_annotations, read_records
from lfan.data.matching import match_files
from lfan.inference.captioner import Captioner
from lfan.io.appending import append_text
from lfan.io.files import read_text, write_text
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.video.discovery import find_videos

HEADER = "video,caption,labelled_by"
SAVED_HEADER = re.compile(r"video(?P<separator>[,;])caption.labelled_by")  # as a spreadsheet may save it
FORMULA_STARTS = "=+-@\t\r "  # a spreadsheet would run a cell that begins with one

log = logging.getLogger(__name__)


def default_file(videos: Path, teacher: str, out: Path) -> Path:
    """Not named after the run, so that a second run finds the corrections."""
    return out.resolve().with_name(f"{videos.resolve().name}-by-{Path(teacher).resolve().name}.csv")


def teacher_of(file: Path, encoding: str) -> str | None:
    """The model that wrote this file's captions, if any still bear its name."""
    marks = column_of(file, encoding, "labelled_by")
    return next((mark.removeprefix("model ") for mark in marks if mark.startswith("model ")), None)


def column_of(file: Path, encoding: str, name: str) -> list[str]:
    """Its cells, if this is a spreadsheet with such a column."""
    if file.suffix.lower() not in (".csv", ".tsv", ".xlsx"):
        return []
    try:
        return [row.caption for row in read_annotations(file, encoding, name).records]
    except LfanError:
        return []


def label(videos: Path, file: Path, teacher: str, prompt: str | None, device: str, encoding: str) -> None:
    """Add a row for each video that `file` lacks. Rows that it has, even emptied ones, stay as they are."""
    if file.suffix.lower() != ".csv":
        raise LfanError(f"A teacher writes CSV. Give --captions a name that ends in .csv, not {file.name}.")
    files, text = find_videos(videos), read_text(file, encoding) if file.exists() else HEADER
    if not (header := SAVED_HEADER.match(text)):
        raise LfanError(
            f"{file} was not written by a teacher: its first line is not {HEADER}. To train on it as it is, "
            "leave --teacher out. To have captions written, name a new file."
        )
    last = re.split("[\r\n]", text)[-1]
    if last and len(next(csv.reader([last], delimiter=header["separator"]))) < len(HEADER.split(",")):
        raise LfanError(
            f"The last line of {file} breaks off, as after a full disk: {last!r}. Delete it to have that "
            "video captioned again. If the caption is as you want it, end the line."
        )
    rows = read_records(file, encoding) if "\n" in text.strip() else []
    done = match_files(group_by_video(replace(row, caption="any") for row in rows), files, {})[0]
    if not (missing := sorted(files.keys() - {clip.file_stem for clip in done})):
        return
    captioner = Captioner.from_pretrained(teacher, prompt=prompt, device=device)
    results = captioner.caption_many([files[name] for name in missing], batch_size=1)
    for name, result in zip(track(missing, "The teacher captions"), results, strict=True):
        caption = (result.caption or "").lstrip(FORMULA_STARTS)
        if result.blank or not caption:
            log.warning("Left out %s", result.error or f"{files[name]}: the teacher saw nothing to describe.")
            continue
        path = files[name].absolute().relative_to(videos.absolute()).as_posix()
        cells = ["./" * (path[0] in FORMULA_STARTS) + path, caption, f"model {teacher}"]
        _append(file, cells, header["separator"], encoding)
    if not file.exists():
        raise LfanError(f"The teacher captioned none of the videos in {videos}.")
    log.info(
        "The model-labelled captions are in %s. If you correct them, run this again with a new --out.", file
    )


def _append(file: Path, cells: list[str], separator: str, encoding: str) -> None:
    """The user may be correcting the file meanwhile, so nothing that it holds is written again."""
    if not file.exists():
        write_text(file, f"{HEADER}\n")
    row = io.StringIO()
    row.write("" if read_text(file, encoding).endswith("\n") else "\n")
    csv.writer(row, delimiter=separator, lineterminator="\n").writerow(cells)
    append_text(file, row.getvalue(), encoding, errors="replace")
