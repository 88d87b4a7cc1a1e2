"""The commands that take videos: `caption`, in each of its formats, `search` and `extract`."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

import lfan
from lfan.cli.options import Device, Model, Plugins, Prompt, Set, Videos, videos_and_overrides
from lfan.cli.output import one_line, print_json
from lfan.inference.library.job import SIDECARS, Format, Job, videos_of
from lfan.inference.library.listing import absolute
from lfan.inference.library.reading import is_library
from lfan.inference.library.spreadsheet import Spreadsheet, columns_of
from lfan.inference.subtitles import SUBTITLE_FORMATS
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.startup import loading_for_good


def caption(
    videos: Videos,
    model: Model = None,
    output_format: Annotated[
        Format, Option("--format", help="srt and vtt are subtitles, txt a bare caption, and otio markers.")
    ] = "text",
    shots: Annotated[bool, Option("--shots", help="Give a row for each shot, with its times.")] = False,
    alternatives: Annotated[
        int | None, Option(min=1, help="Give up to this many captions of each video, with their scores.")
    ] = None,
    segments: Annotated[
        bool, Option("--segments", help="Add the subtitles' timed captions to JSON.")
    ] = False,
    sentences: Annotated[
        bool | None,
        Option(help="Write cues with a capital and a full stop, and time to read them.", show_default="on"),
    ] = None,
    start: Annotated[float | None, Option(help="Caption from this second on.")] = None,
    end: Annotated[float | None, Option(help="Caption up to this second.")] = None,
    out: Annotated[
        Path | None, Option(help="A file for jsonl and csv, or else a folder. A rerun resumes.")
    ] = None,
    beside: Annotated[bool, Option("--beside", help="Write each video's file beside it.")] = False,
    prefix: Annotated[str, Option(help="Words to put before each txt caption.")] = "",
    part: Annotated[str, Option(help="I/N: do one of N parts of the videos.")] = "1/1",
    prompt: Prompt = None,
    settings: Set = None,
    plugins: Plugins = None,
    device: Device = "auto",
) -> None:
    """Caption videos and pictures. One that can't be read is named, and the rest go on."""
    paths, overrides = videos_and_overrides(videos, settings)
    if out and output_format in ("text", "json"):
        raise LfanError(
            "--out goes with --format csv, txt, otio, srt, vtt or jsonl. Redirect others with `>`."
        )
    if beside and output_format not in SIDECARS:
        raise LfanError("--beside goes with --format txt, otio, srt or vtt.")
    if sentences and output_format not in SUBTITLE_FORMATS:
        raise LfanError("--sentences goes with --format srt or vtt.")
    if out and beside:
        raise LfanError("Give either --out or --beside.")
    job = Job(output_format, alternatives, segments, sentences is not False, start, end, shots, prefix)

    def load() -> "lfan.Captioner":
        with loading_for_good():
            return lfan.Captioner.from_pretrained(model, overrides=overrides, device=device, prompt=prompt)

    if out or beside:
        written = job.write(load, paths, out, part)
        for file in written if output_format in SIDECARS else ():
            print(one_line(str(file)))
    else:
        files = videos_of(paths, part)
        if output_format in SIDECARS and (len(files) > 1 or is_library(paths[0])):
            raise LfanError("Each video needs its own file. Add --out FOLDER or --beside.")
        _print(job, load(), files)
    if job.failed:
        raise Exit(1)


def _print(job: Job, captioner: "lfan.Captioner", files: Mapping[str, Path]) -> None:
    results = job.rows(captioner, files)
    if job.format in SIDECARS:
        print(*(job.sidecar(files[it], rows) for it, rows in results if "error" not in rows[0]), end="")
        return
    rows = ({"video_id": video_id} | row for video_id, rows in results for row in rows)
    if job.format == "json":
        print_json([row for row in rows if "error" not in row])
        return
    sheet = Spreadsheet(columns_of(job.shots))
    print(sheet.head([]) if job.format == "csv" else "", end="")
    for row in rows:
        row = {"video_id": row["video_id"], "path": absolute(files[row["video_id"]])} | row
        if job.format == "csv":
            print(sheet.line(row), end="", flush=True)
        elif job.format == "jsonl":
            print(json.dumps(row, ensure_ascii=False), flush=True)
        elif "error" not in row:
            times = f"\t{row['start']:.2f}\t{row['end']:.2f}" if job.shots else ""
            for each in row.get("alternatives", [row]):
                score = f"\t{each['score']:.2f}" if "score" in each else ""
                print(f"{one_line(row['video_id'])}{times}\t{one_line(each['caption'])}{score}", flush=True)


def search(
    videos: Annotated[list[Path], Argument(help="Video files or folders, or a listing of them.")],
    query: Annotated[str, Argument(help="What to find, in quotes.")],
    captions: Annotated[Path | None, Option(help="A listing whose captions count too.")] = None,
    count: Annotated[int, Option(min=1, help="How many shots to list.")] = 10,
    output_format: Annotated[Literal["text", "json"], Option("--format")] = "text",
    store: Annotated[
        Path | None, Option(help="The folder of the index.", show_default="in your cache")
    ] = None,
    backbone: Annotated[str | None, Option(help="A SigLIP 2 model: a Hub id or a folder.")] = None,
    device: Device = "auto",
) -> None:
    """List the shots that best match a sentence. Only new files are indexed."""
    if not query.strip() or ("/" in query and os.path.lexists(query)):
        raise LfanError('Say what to find after the videos, as in: lfan search videos/ "a dog in a kitchen"')
    index = lfan.SearchIndex(videos, captions=captions, store=store, backbone=backbone, device=device)
    matches = index.search(query, count)
    if output_format == "json":
        print_json([asdict(each) | {"path": str(each.path)} for each in matches])
    for each in matches if output_format == "text" else ():
        cells = (
            str(each.path),
            f"{each.start:.2f}",
            f"{each.end:.2f}",
            f"{each.score:.3f}",
            each.caption or "",
        )
        print(*map(one_line, cells), sep="\t")
    if index.failed:
        raise Exit(1)


def extract(
    videos: Videos,
    recipe: Annotated[str, Option(help="A YAML recipe, or the name of a packaged one, such as xclip.")],
    out: Annotated[Path, Option(help="The store: a folder, made if need be.")],
    settings: Set = None,
    plugins: Plugins = None,
    device: Device = "auto",
    part: Annotated[
        str, Option(metavar="I/N", help="Do only part I of N, beside commands that do the rest.")
    ] = "1/1",
) -> None:
    """Turn videos into features. A rerun does only what is missing."""
    paths, overrides = videos_and_overrides(videos, settings)
    result = lfan.extract(paths, recipe, out, overrides, device=device, part=part)
    extracted, present, failed = len(result.extracted), len(result.present), len(result.failed)
    print(f"{extracted} extracted, {present} already there, {failed} failed")
    if failed and processes.is_main():  # if another failed first, torchrun would end this one unheard
        raise Exit(1)
