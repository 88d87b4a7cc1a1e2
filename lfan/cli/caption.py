"""`lfan caption`, in each of its formats."""

import logging
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import typer
from typer import Option

import lfan
from lfan.apps.subtitles import SUBTITLE_FORMATS
from lfan.cli.options import Device, Model, Plugins, Set, Videos, videos_and_overrides
from lfan.cli.output import print_json
from lfan.io.files import write_text
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.video.discovery import find_videos

Result = TypeVar("Result")

log = logging.getLogger(__name__)


def caption(
    videos: Videos,
    model: Model = None,
    output_format: Annotated[
        Literal["text", "json", "srt", "vtt"], Option("--format", help="srt and vtt are subtitles.")
    ] = "text",
    alternatives: Annotated[
        int | None, Option(min=1, help="Give up to this many captions of each video, with their scores.")
    ] = None,
    segments: Annotated[
        bool, Option("--segments", help="Add the subtitles' timed captions to JSON.")
    ] = False,
    out: Annotated[Path | None, Option(help="Write subtitles to this folder, a file for each video.")] = None,
    settings: Set = None,
    plugins: Plugins = None,
    device: Device = "auto",
) -> None:
    """Caption video files. One that can't be read is named, and the rest go on."""
    paths, overrides = videos_and_overrides(videos, settings)
    files, subtitles = find_videos(paths), SUBTITLE_FORMATS.get(output_format)
    mistakes = {
        "--alternatives goes with --format text or json.": alternatives and subtitles,
        "--segments goes with --format json.": segments and output_format != "json",
        "--out goes with --format srt or vtt. Redirect other formats with `>`.": out and not subtitles,
        "Each video needs its own subtitle file. Add --out FOLDER.": subtitles and len(files) > 1 and not out,
    }
    if made := [message for message, is_made in mistakes.items() if is_made]:
        raise LfanError(made[0])
    captioner = lfan.Captioner.from_pretrained(model, overrides=overrides, device=device)

    failed: list[str] = []
    if subtitles:
        for video_id, cues in _each(files, captioner.segments, failed):
            if out:
                write_text(file := out / f"{video_id}.{output_format}", subtitles(cues))
            print(f"{file}\n" if out else subtitles(cues), end="", flush=True)
    elif output_format == "json":
        rows = _each(files, partial(_json_row, captioner, alternatives, segments), failed)
        print_json([{"video_id": video_id, **row} for video_id, row in rows])
    else:
        for video_id, ranked in _each(files, captioner.alternatives, failed):
            for each in ranked[: alternatives or 1]:
                score = f"\t{each.score:.2f}" if alternatives else ""
                print(f"{video_id}\t{each.caption}{score}", flush=True)
    if failed:
        raise typer.Exit(1)


def _each(
    files: Mapping[str, Path], work: Callable[[Path], Result], failed: list[str]
) -> Iterator[tuple[str, Result]]:
    for video_id, path in track(files.items(), "Captioning"):
        try:
            yield video_id, work(path)
        except lfan.VideoError as error:
            log.error("Skipped %s", error)
            failed.append(video_id)


def _json_row(
    captioner: "lfan.Captioner", alternatives: int | None, segments: bool, path: Path
) -> dict[str, Any]:
    ranked = captioner.alternatives(path)
    row: dict[str, Any] = {"caption": ranked[0].caption}
    if alternatives:
        row["alternatives"] = list(map(asdict, ranked[:alternatives]))
    if segments:
        row["segments"] = list(map(asdict, captioner.segments(path)))
    return row
