"""The commands, in the order of `lfan --help`. Each calls the public interface, and prints its result."""

from importlib.metadata import version
from typing import Annotated

import typer
from typer import Option

from lfan.cli.scoring import compare, density, score
from lfan.cli.showing import export, inspect, push, report, serve
from lfan.cli.training import evaluate, finetune, sweep, train
from lfan.cli.videos import caption, extract, search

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


WORK = (caption, search, extract, finetune, train, evaluate, score, compare, sweep, density)
for command in (*WORK, inspect, report, serve, export, push):
    app.command()(command)
