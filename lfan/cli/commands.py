"""Each command is one call into the public interface, and a way to print its result."""

import logging
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

import lfan
from lfan.cli.caption import caption
from lfan.cli.options import (
    AsJson,
    Device,
    Encoding,
    Meteor,
    Overrides,
    Plugins,
    Set,
    Videos,
    joined,
    videos_and_overrides,
)
from lfan.cli.output import print_json
from lfan.cli.scoring import compare, score
from lfan.cli.serve import serve
from lfan.cli.training import evaluate, finetune, train
from lfan.config.plain_yaml import dump_yaml
from lfan.runtime import processes

log = logging.getLogger(__name__)
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(version("lfan"))
        raise typer.Exit


@app.callback()
def overview(
    _: Annotated[bool, Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Turn videos into sentences."""


app.command()(caption)


@app.command()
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
    print(
        f"{len(result.extracted)} extracted, {len(result.present)} already there, {len(result.failed)} failed"
    )
    if result.failed and processes.is_main():  # if another failed first, torchrun would end this one unheard
        raise typer.Exit(1)


app.command()(finetune)
app.command()(train)
app.command()(evaluate)
app.command()(score)
app.command()(compare)


@app.command()
def sweep(
    file: Annotated[Path, Argument(help="A YAML sweep, such as those in experiments/sweeps.")],
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Annotated[Path | None, Option(help="The sweep's folder.", show_default="runs/SWEEP")] = None,
    meteor: Meteor = True,
    jobs: Annotated[
        int | None, Option(min=1, help="Train this many runs at once, each in its own process.")
    ] = None,
    slurm: Annotated[
        list[str] | None,
        Option(help="Send the runs to Slurm, with a setting such as partition=gpu. Repeat for several."),
    ] = None,
) -> None:
    """Train variants with several seeds, and compare them in one table. A rerun does only what is missing."""
    result = lfan.sweep(
        file, joined(overrides, settings), out=out, meteor=meteor, jobs=jobs, slurm=slurm or ()
    )
    print(result.table.text(), end="")
    log.info("The table is in %s, as Markdown, CSV and LaTeX.", result.folder)
    if result.failed:
        raise typer.Exit(1)


@app.command()
def density(
    source: Annotated[Path, Argument(help="A run, a store, or a per-video HDF5 file.")],
    labels: Annotated[Path | None, Option(help="Annotations with a gloss for each video.")] = None,
    spans: Annotated[Path | None, Option(help="A table of video_id, gloss, start and end frames.")] = None,
    splits: Annotated[
        list[str] | None, Option("--split", help="Only this split. Repeat for several.")
    ] = None,
    stream: Annotated[str | None, Option(help="Which stream of a store.")] = None,
    instances: Annotated[
        Literal["labels", "spans", "ctc"] | None, Option(help="Where they come from.")
    ] = None,
    picture: Annotated[Path | None, Option(help="Draw the result to this PNG, SVG or PDF file.")] = None,
    encoding: Encoding = "utf-8",
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """The Sign Density Ratio of stored or encoded features, overall and for each gloss."""
    result = lfan.density(
        source,
        labels=labels,
        spans=spans,
        splits=splits or (),
        stream=stream,
        instances=instances,
        picture=picture,
        encoding=encoding,
    )
    if as_json:
        print_json(asdict(result))
        return
    for gloss, ratio in sorted(result.per_gloss.items(), key=lambda item: item[1]):
        print(f"{ratio:7.2f}%  {gloss}")
    print(f"SDR {result.sdr:.2f}% of {result.instances} instances, by {result.method}")
    # Programs read the SDR from the last line of standard output, so this goes with the logs.
    log.info(
        "Effective rank %.1f; nearest-neighbour gloss accuracy %.1f%%.",
        result.effective_rank,
        result.gloss_accuracy,
    )


@app.command()
def inspect(
    path: Annotated[
        Path, Argument(help="A video, a folder of videos, an annotation file, a store or a run.")
    ],
    caption_field: Annotated[str | None, Option(help="The field that holds the captions.")] = None,
    encoding: Encoding = "utf-8",
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Say what a file or folder holds, and what is wrong with it."""
    facts = lfan.inspect(path, encoding=encoding, caption_field=caption_field)
    if as_json:
        print_json(facts)
    else:
        print(dump_yaml(facts), end="")


@app.command()
def report(
    source: Annotated[Path, Argument(help="A folder made by `lfan train` or `lfan sweep`.")],
    overrides: Annotated[list[str] | None, Argument(help="Where data has moved, as data.KEY=PATH.")] = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Annotated[Path | None, Option(help="The file to write.", show_default="SOURCE/report.html")] = None,
    split: Annotated[str, Option(help="Whose clips to list: validation or test.")] = "test",
    pictures: Annotated[int, Option(min=0, help="How many of a run's clips get frames and attention.")] = 100,
    videos: Annotated[Path | None, Option(help="The clips' folder, if the run names none.")] = None,
) -> None:
    """Write one HTML page, which works offline, on a run or a sweep."""
    print(
        lfan.report(
            source, joined(overrides, settings), out=out, split=split, pictures=pictures, videos=videos
        )
    )


app.command()(serve)


@app.command()
def push(
    run: Annotated[Path, Argument(help="A folder made by `lfan train`.")],
    repo: Annotated[str, Argument(help="OWNER/NAME on the Hugging Face Hub.")],
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    public: Annotated[bool, Option("--public", help="Upload to a public repository, or make one.")] = False,
    with_training_data: Annotated[
        bool,
        Option("--with-training-data", help="Also upload clips' ids and embeddings, and hashed phrases."),
    ] = False,
) -> None:
    """Upload a run's model, with a card that gives its data, recipe and scores."""
    print(
        lfan.push(
            run, repo, joined(overrides, settings), public=public, with_training_data=with_training_data
        )
    )
