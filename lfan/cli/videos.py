"""The commands that take videos: `caption`, in each of its formats, and `extract`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

from typer import Exit, Option

import lfan
from lfan.cli.options import Device, Model, Plugins, Prompt, Set, Videos, videos_and_overrides
from lfan.cli.output import one_line, print_json
from lfan.inference.library.job import Job, videos_of
from lfan.inference.library.listing import absolute
from lfan.inference.subtitles import SUBTITLE_FORMATS
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.startup import loading_for_good


def caption(
    videos: Videos,
    model: Model = None,
    output_format: Annotated[
        Literal["text", "json", "jsonl", "srt", "vtt"], Option("--format", help="srt and vtt are subtitles.")
    ] = "text",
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
        Path | None, Option(help="A file for jsonl, or a folder for subtitles. A rerun resumes.")
    ] = None,
    beside: Annotated[bool, Option("--beside", help="Write subtitles beside their videos.")] = False,
    part: Annotated[str, Option(help="I/N: do one of N parts of the videos.")] = "1/1",
    prompt: Prompt = None,
    settings: Set = None,
    plugins: Plugins = None,
    device: Device = "auto",
) -> None:
    """Caption videos and pictures. One that can't be read is named, and the rest go on."""
    paths, overrides = videos_and_overrides(videos, settings)
    subtitles = output_format in SUBTITLE_FORMATS
    if out and output_format in ("text", "json"):
        raise LfanError("--out goes with --format srt, vtt or jsonl. Redirect other formats with `>`.")
    if (beside or sentences) and not subtitles:
        raise LfanError("--beside and --sentences go with --format srt or vtt.")
    if out and beside:
        raise LfanError("Give either --out or --beside.")
    job = Job(output_format, alternatives, segments, sentences is not False, start, end)

    def load() -> "lfan.Captioner":
        with loading_for_good():
            return lfan.Captioner.from_pretrained(model, overrides=overrides, device=device, prompt=prompt)

    if out or beside:
        written = job.write(load, paths, out, part)
        for file in written if subtitles else ():
            print(one_line(str(file)))
    else:
        files = videos_of(paths, part)
        if subtitles and len(files) > 1:
            raise LfanError("Each video needs its own subtitle file. Add --out FOLDER or --beside.")
        _print(job, load(), files)
    if job.failed:
        raise Exit(1)


def _print(job: Job, captioner: "lfan.Captioner", files: Mapping[str, Path]) -> None:
    rows = job.rows(captioner, files)
    if job.format in SUBTITLE_FORMATS:
        print(*(job.subtitles(captioner, *video) or "" for video in files.items()), end="")
    elif job.format == "json":
        print_json([{"video_id": video_id, **row} for video_id, row in rows if "error" not in row])
    else:
        for video_id, row in rows:
            if job.format == "jsonl":
                place = {"video_id": video_id, "path": absolute(files[video_id])}
                print(json.dumps(place | row, ensure_ascii=False), flush=True)
            elif "error" not in row:
                for each in row.get("alternatives", [row]):
                    score = f"\t{each['score']:.2f}" if "score" in each else ""
                    print(f"{one_line(video_id)}\t{one_line(each['caption'])}{score}", flush=True)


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
