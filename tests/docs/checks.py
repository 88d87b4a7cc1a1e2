"""What can be checked of a page without running it. Each function returns the faults that it finds."""

import re
import shlex
from urllib.parse import unquote

import typer
import yaml

from lfan.cli.commands import app
from tests.docs.pages import ROOT, Page

REPOSITORY_PATH = re.compile(r"(?<![\w./-])(?:benchmarks|docs|experiments|lfan|scripts|tests)/[\w./*-]*")


def broken_links(page):
    for link in page.links():
        name, _, anchor = unquote(link).partition("#")
        target = page.path.parent / name if name else page.path
        if not target.exists() or (anchor and anchor not in Page(target).anchors()):
            yield link


def missing_files(text):
    """A word in capitals, as in `experiments/sweeps/NAME.yaml`, stands for any name."""
    for path in REPOSITORY_PATH.findall(text):
        if not any(ROOT.glob(re.sub(r"\b(?!README)[A-Z]+\b", "*", path))):
            yield path


def faults_in(example):
    yield from missing_files(example.text)
    try:
        if example.language == "python":
            compile(example.text, example.place, "exec")
        elif example.language == "yaml":
            yaml.safe_load(example.text)
        else:
            yield from _faults_in_command(example.text)
    except Exception as error:  # each parser has its own, and typer does not export that of its commands
        yield f"{type(error).__name__}: {error}"


def _faults_in_command(line):
    words = shlex.split(line, comments=True)
    for at, word in enumerate(words):
        rest = words[at + 1 :]
        rest = rest[: next((end for end, it in enumerate(rest) if it in (">", "|", "&&")), None)]
        if word == "lfan" and (at == 0 or words[at - 1] in ("-m", "&&")):
            command = typer.main.get_command(app).commands[rest[0]]
            for option in command.params:
                option.callback = None  # that of --plugin would run the file
            command.make_context(rest[0], rest[1:])
        elif word.startswith("lfan "):  # as in sbatch --wrap 'lfan ...'
            yield from _faults_in_command(word)
        elif word.startswith("benchmarks/") and (ROOT / word).is_file():
            source = (ROOT / word).read_text(encoding="utf-8")
            yield from (f"{word} has no {it}" for it in rest if it.startswith("--") and it not in source)
