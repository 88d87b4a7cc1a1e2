"""Arguments and options that several commands share."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lfan
from lfan.runtime.errors import LfanError

Videos = Annotated[
    list[str], Argument(help="Video files or folders, and settings to change, as key.path=value.")
]
Overrides = Annotated[list[str] | None, Argument(help="Settings to change, as key.path=value.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
Encoding = Annotated[str, Option(help="The encoding of the caption files.")]
Meteor = Annotated[bool, Option(help="Compute METEOR, which needs Java and takes some seconds.")]
Model = Annotated[
    str | None,
    Option(help="A run, a model's folder, a starter's name or a Hub id.", show_default="the starter model"),
]
Prompt = Annotated[str | None, Option(help="What a vision-language model is asked about each clip.")]
Set = Annotated[
    list[str] | None, Option("--set", help="The same as a bare key.path=value. Repeat for several.")
]


def _load_plugins(files: list[Path] | None) -> None:
    for file in files or ():
        lfan.load_plugin(file)


Plugins = Annotated[
    list[Path] | None,
    Option("--plugin", callback=_load_plugins, help="A Python file of your own parts, which is run."),
]


def passed_on(given: Mapping[str, Any]) -> dict[str, Any]:
    """A command's `locals()`, as arguments of the function of its name. What was not given is left out."""
    own = ("settings", "plugins", "as_json", "dry_run")
    arguments = {name: value for name, value in given.items() if value is not None and name not in own}
    if given.get("settings"):
        arguments["overrides"] = [*arguments.get("overrides", ()), *given["settings"]]
    return arguments


def videos_and_overrides(words: list[str], given_by_set: list[str] | None) -> tuple[list[Path], list[str]]:
    """A word of the form key.path=value is an override, unless it is the name of a file."""
    overrides = [word for word in words if re.match(r"[a-z][\w.]*=", word) and not os.path.lexists(word)]
    if not (videos := [Path(word) for word in words if word not in overrides]):
        raise LfanError("Name a video file or a folder.")
    return videos, overrides + (given_by_set or [])
