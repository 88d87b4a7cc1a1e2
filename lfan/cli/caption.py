"""`lfan caption`, in each of its formats."""

import json
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Option

import lfan
from lfan.cli.options import Device, Model, Plugins, Prompt, Set, Videos, videos_and_overrides
from lfan.cli.output import print_json
from lfan.inference.library.job import Job
from lfan.inference.library.listing import absolute
from lfan.inference.subtitles import SUBTITLE_FORMATS
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.startup import loading_for_good
from lfan.video.discovery import find_videos
from lfan.video.inputs import require_range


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
        Option(
            help="Write cues with a capital and a full stop, and time to read them.",
            show_default="unless --model is given",
        ),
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
    require_range(start, end)
    subtitles, writes = output_format in SUBTITLE_FORMATS, bool(out or beside)
    found = find_videos(paths)
    mistakes = {
        "--alternatives goes with --format text, json or jsonl.": alternatives and subtitles,
        "--segments goes with --format json or jsonl.": segments and "json" not in output_format,
        "--out goes with --format srt, vtt or jsonl. Redirect other formats with `>`.": (
            out and output_format in ("text", "json")
        ),
        "--beside and --sentences go with --format srt or vtt.": (beside or sentences) and not subtitles,
        "Give either --out or --beside.": out and beside,
        "Each video needs its own subtitle file. Add --out FOLDER or --beside.": (
            subtitles and len(found) > 1 and not writes
        ),
    }
    if made := [message for message, is_made in mistakes.items() if is_made]:
        raise LfanError(made[0])
    is_in_part = processes.part_filter(part)
    files = {video_id: path for video_id, path in found.items() if is_in_part(video_id)}

    # Only the main process prints, so only work that goes to files is shared out.
    with processes.together() if writes else nullcontext():
        if writes:
            files = dict(processes.own_share(processes.on_main(lambda: list(files.items()))))
        with loading_for_good():
            captioner = lfan.Captioner.from_pretrained(
                model, overrides=overrides, device=device, prompt=prompt
            )
        identity = (captioner._digest() or repr((model, overrides, prompt))) if writes else ""
        sentences = model is None if sentences is None else sentences
        job = Job(captioner, identity, alternatives, segments, sentences, start, end)
        if subtitles and writes:
            for file in job.write_subtitles(files, output_format, out):
                print(file, flush=True)
        elif out:
            job.write_listing(files, out)
        else:
            _print(job, files, output_format)
    if job.failed:
        raise typer.Exit(1)


def _print(job: Job, files: Mapping[str, Path], output_format: str) -> None:
    if output_format in SUBTITLE_FORMATS:
        print(*job.subtitles(files, output_format), end="")
    elif output_format == "json":
        print_json([{"video_id": video_id, **row} for video_id, row in job.rows(files) if "error" not in row])
    else:
        for video_id, row in job.rows(files):
            if output_format == "jsonl":
                place = {"video_id": video_id, "path": absolute(files[video_id])}
                print(json.dumps(place | row, ensure_ascii=False), flush=True)
            elif "error" not in row:
                for each in row.get("alternatives", [row]):
                    score = f"\t{each['score']:.2f}" if "score" in each else ""
                    print(f"{video_id}\t{each['caption']}{score}", flush=True)
