"""One HTML file that works offline, for a run or a sweep."""

import logging
from collections.abc import Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lfan.data.formats.records import split_name
from lfan.io.files import write_text
from lfan.reports import ASSETS
from lfan.reports.run_report import SCORED_SPLITS, describe_run
from lfan.reports.sweep_report import describe_sweep
from lfan.runs.run import Run
from lfan.runtime.errors import LfanError
from lfan.sweeps.header import HEADER as SWEEP_HEADER

DOCTYPE = b"<!doctype html>"

log = logging.getLogger(__name__)


def report(
    source: str | Path,
    overrides: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    split: str = "test",
    pictures: int = 100,
    videos: str | Path | None = None,
) -> Path:
    """Write the report of a run or a sweep, by default to `report.html` inside it. Returns that file.

    Every clip of `split` is listed. In a run's report, `pictures` of them also get frames and attention.
    `overrides` say where data has moved to. `videos` gives pictures to a run on ready-made features.
    """
    folder, split = Path(source), split_name(split, "--split")
    if split not in SCORED_SPLITS:
        raise LfanError(f"A run keeps no captions of the {split} split. Choose validation or test.")
    file = Path(out) if out else folder / "report.html"
    _require_harmless(file, folder)
    if videos and not Path(videos).is_dir():
        raise LfanError(f"--videos: {videos} is not a folder. Name the one that holds the clips.")
    if (folder / SWEEP_HEADER).exists():
        template, values = "sweep.html", describe_sweep(folder, split, overrides)
    else:
        files = Path(videos) if videos else None
        template, values = "run.html", describe_run(Run(folder), split, overrides, pictures, files)

    pages = Environment(loader=FileSystemLoader(ASSETS), autoescape=True, undefined=StrictUndefined)
    pages.filters["figure"] = _figure
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    write_text(file, pages.get_template(template).render(values, name=folder.resolve().name, split=split))
    for notice in values["notices"]:
        log.warning("%s", notice)
    return file


def _require_harmless(file: Path, source: Path) -> None:
    """The report may replace a page, but no other file, and may not take a name that a run would use."""
    if file.is_dir():
        raise LfanError(f"--out: {file} is a folder. Name a file, such as {file / 'report.html'}.")
    if file.suffix.lower() in (".html", ".htm"):
        return
    if file.resolve().is_relative_to(source.resolve()) or (file.is_file() and not _is_page_or_empty(file)):
        raise LfanError(f"--out: {file} could replace a file that is not a report. End its name in .html.")


def _is_page_or_empty(file: Path) -> bool:
    with file.open("rb") as content:
        return content.read(len(DOCTYPE)) in (DOCTYPE, b"")


def _figure(value: float | None) -> str:
    return "n/a" if value is None else f"{value:,}" if isinstance(value, int) else f"{value:.1f}"
