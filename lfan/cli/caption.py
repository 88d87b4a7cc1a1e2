"""`lfan caption`, in each of its formats."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import lfan
from lfan.cli.options import Device, Model, Plugins, Prompt, Set, Videos, videos_and_overrides
from lfan.cli.output import print_json
from lfan.inference.library.job import Job, videos_of
from lfan.inference.library.listing import absolute
from lfan.inference.subtitles import SUBTITLE_FORMATS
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
    mistakes = {
        "--out goes with --format srt, vtt or jsonl. Redirect other formats with `>`.": (
            out and output_format in ("text", "json")
        ),
        "--beside and --sentences go with --format srt or vtt.": (beside or sentences) and not subtitles,
        "Give either --out or --beside.": out and beside,
    }
    if made := [message for message, is_made in mistakes.items() if is_made]:
        raise LfanError(made[0])
    job = Job(output_format, alternatives, segments, sentences is not False, start, end)

    def load() -> "lfan.Captioner":
        with loading_for_good():
            return lfan.Captioner.from_pretrained(model, overrides=overrides, device=device, prompt=prompt)

    if out or beside:
        written = job.write(load, paths, out, part)
        for file in written if subtitles else ():
            print(_one_line(str(file)))
    else:
        files = videos_of(paths, part)
        if subtitles and len(files) > 1:
            raise LfanError("Each video needs its own subtitle file. Add --out FOLDER or --beside.")
        _print(job, load(), files)
    if job.failed:
        raise typer.Exit(1)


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
                    print(f"{_one_line(video_id)}\t{_one_line(each['caption'])}{score}", flush=True)


def _one_line(text: str) -> str:
    """Tabs, line ends and other control characters become their backslash escapes."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]", lambda it: repr(it[0])[1:-1], text)
