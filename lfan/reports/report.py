"""One HTML file that works offline, for a run, a sweep or a library."""

import logging
from collections.abc import Sequence
from pathlib import Path

from lfan.checkpoint.run_folder import Run
from lfan.data.formats.records import split_name
from lfan.io.owned import OwnedFile
from lfan.reports import render
from lfan.reports.library_report import describe_library
from lfan.reports.run_report import SCORED_SPLITS, describe_run
from lfan.reports.sweep_report import describe_sweep
from lfan.runtime.errors import LfanError
from lfan.sweeps.files import HEADER as SWEEP_HEADER

RUN_PICTURES, LIBRARY_PICTURES = 100, 5000

log = logging.getLogger(__name__)


def report(
    source: str | Path,
    overrides: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    split: str = "test",
    pictures: int | None = None,
    videos: str | Path | None = None,
) -> Path:
    """Write the report of a run or a sweep, by default to `report.html` inside it. Returns that file.

    Every clip of `split` is listed. In a run's report, `pictures` of them also get frames and attention.
    `overrides` say where data has moved to. `videos` gives pictures to a run on ready-made features.
    A library's `source` is its listing, and the report goes beside that.
    """
    folder, split = Path(source), split_name(split, "--split")
    if split not in SCORED_SPLITS:
        raise LfanError(f"A run keeps no captions of the {split} split. Choose validation or test.")
    file = Path(out) if out else folder.with_suffix(".html") if folder.is_file() else folder / "report.html"
    # Inside the folder, any other name may be one that a run will use.
    is_inside = folder.is_dir() and file.resolve().is_relative_to(folder.resolve())
    if file.is_dir() or (is_inside and file.suffix.lower() not in (".html", ".htm")):
        raise LfanError(f"--out: {file} cannot be the report. Name a file that ends in .html.")
    OwnedFile(file).require_free()
    if videos and not Path(videos).is_dir():
        raise LfanError(f"--videos: {videos} is not a folder. Name the one that holds the clips.")
    if pictures is None:
        pictures = LIBRARY_PICTURES if folder.is_file() else RUN_PICTURES
    if folder.is_file():
        if videos or overrides:
            raise LfanError(
                f"A library's videos are where {folder} says. After a move, rerun `lfan caption`."
            )
        template, values = "library.html", describe_library(folder, file, pictures)
    elif (folder / SWEEP_HEADER).exists():
        template, values = "sweep.html", describe_sweep(folder, split, overrides)
    else:
        files = Path(videos) if videos else None
        template, values = "run.html", describe_run(Run(folder), split, overrides, pictures, files)
    OwnedFile(file).write(render(template, **values | {"name": folder.resolve().name, "split": split}))
    for notice in values["notices"]:
        log.warning("%s", notice)
    return file
