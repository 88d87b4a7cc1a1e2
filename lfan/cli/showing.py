"""The commands that show or hand on things: `inspect`, `report`, `serve`, `export` and `push`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import lfan
from lfan.cli.options import AsJson, Device, Encoding, Model, Overrides, Plugins, Prompt, Set, passed_on
from lfan.cli.output import one_line, print_json
from lfan.config.plain_yaml import dump_yaml


def inspect(
    path: Annotated[
        Path, Argument(help="A video or picture, a folder of videos, captions, a store or a run.")
    ],
    caption_field: Annotated[str | None, Option(help="The field that holds the captions.")] = None,
    encoding: Encoding = "utf-8",
    plugins: Plugins = None,
    as_json: AsJson = False,
) -> None:
    """Say what a file or folder holds, and what is wrong with it."""
    facts = lfan.inspect(**passed_on(locals()))
    if as_json:
        print_json(facts)
    else:
        print(dump_yaml(facts), end="")


def report(
    source: Annotated[Path, Argument(help="A run, a sweep, or a listing made by `lfan caption --out`.")],
    overrides: Annotated[list[str] | None, Argument(help="Where data has moved, as data.KEY=PATH.")] = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Annotated[Path | None, Option(help="The file to write.", show_default="in or beside SOURCE")] = None,
    split: Annotated[str, Option(help="Whose clips to list: validation or test.")] = "test",
    pictures: Annotated[
        int | None, Option(min=0, help="How many clips get pictures.", show_default="100, or 5000 shots")
    ] = None,
    videos: Annotated[Path | None, Option(help="The clips' folder, if the run names none.")] = None,
) -> None:
    """Write one HTML page, which works offline, on a run, a sweep or a library."""
    print(lfan.report(**passed_on(locals())))


def serve(
    model: Model = None,
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    host: Annotated[str, Option(help="0.0.0.0 opens the server to the network: set a token.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="The port to listen on. 0 takes a free one.")] = 7860,
    max_upload_mb: Annotated[int, Option(min=1, help="The largest video accepted.")] = 200,
    max_queue: Annotated[int, Option(min=1, help="The most requests held at once. More get a 503.")] = 32,
    token: Annotated[
        str | None,
        Option(help="Require this bearer token. Prefer the variable LFAN_TOKEN: others can see a flag."),
    ] = None,
    allow_hosts: Annotated[
        list[str] | None, Option("--allow-host", help="A further name that browsers call it by.")
    ] = None,
    page: Annotated[bool, Option("--page/--no-page", help="Serve the demo page beside the API.")] = True,
    prompt: Prompt = None,
    device: Device = "auto",
) -> None:
    """Serve a JSON API that captions videos, and a page to drop them into."""
    lfan.serve(**passed_on(locals()))


def export(
    model: Annotated[str, Argument(help="A run, its model folder, a starter's name or a Hub id.")],
    out: Annotated[Path, Option(help="A new folder.")],
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
) -> None:
    """Write a model as ONNX, which runs without PyTorch, or a vision-language model for transformers."""
    print(one_line(str(lfan.export(**passed_on(locals())))))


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
    print(lfan.push(**passed_on(locals())))
