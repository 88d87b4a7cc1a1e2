"""Captions written by a model, in a file that its user can correct."""

import csv
import io
import logging
from pathlib import Path

from lfan.apps.captioner import Captioner
from lfan.data.annotations.records import read_records
from lfan.data.clips import group_by_video
from lfan.data.matching import match_files
from lfan.io.files import read_text, write_text
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.video.discovery import find_videos

HEADER = "video,caption,labelled_by"
FORMULA_STARTS = "=+-@\t\r "  # a spreadsheet would run a cell that begins with one

log = logging.getLogger(__name__)


def label(videos: Path, file: Path, teacher: str, prompt: str | None, device: str) -> None:
    """Add a row for each video that `file` lacks. Rows that it has, corrected or not, stay as they are."""
    files, text = find_videos(videos), read_text(file).rstrip("\r\n") if file.exists() else HEADER
    if not text.startswith(HEADER):
        raise LfanError(
            f"{file} was not written by a teacher: its first line is not {HEADER}. To train on it as it is, "
            "leave --teacher out. To have captions written, name a new file."
        )
    done = match_files(group_by_video(read_records(file, "utf-8")), files, {})[0] if text != HEADER else []
    if not (missing := sorted(files.keys() - {clip.file_stem for clip in done})):
        return
    captioner = Captioner.from_pretrained(teacher, prompt=prompt, device=device)
    results = captioner.caption_many([files[name] for name in missing], batch_size=1)
    for name, result in zip(track(missing, "The teacher captions"), results, strict=True):
        caption = (result.caption or "").lstrip(FORMULA_STARTS)
        if result.blank or not caption:
            log.warning("Left out %s", result.error or f"{files[name]}: the teacher saw nothing to describe.")
            continue
        path, row = files[name].absolute().relative_to(videos.absolute()).as_posix(), io.StringIO()
        cells = ["./" * (path[0] in FORMULA_STARTS) + path, caption, f"model {teacher}"]
        csv.writer(row, lineterminator="").writerow(cells)
        write_text(file, (text := f"{text}\n{row.getvalue()}") + "\n")
    if text == HEADER:
        raise LfanError(f"The teacher captioned none of the videos in {videos}.")
    log.info("The model-labelled captions are in %s. You can correct them, and train on that file.", file)
