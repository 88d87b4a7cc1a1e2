"""Follows a page as its reader would, in a folder that holds the files that the page speaks of.

Every command really runs. The work is kept small by constructed props, `FEW`, `SMALLER` and a cheaper recipe.
So a page's commands are checked, and the scores that it promises are not.
"""

import inspect
import os
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import wraps
from pathlib import Path

import pytest
import yaml

import lfan
from lfan.config.loading import load_yaml
from lfan.config.plugins import LOCAL_PARTS
from lfan.features.recipe import Recipe
from lfan.training.experiment import Experiment
from tests.docs.pages import ROOT
from tests.docs.props import Props

# What replaces the numbers of drawn clips in a block that is saved as a file.
COUNTS, FEW = re.compile(r"train: \d+, validation: \d+, test: \d+"), "train: 16, validation: 4, test: 4"
# `light` would download and run three large networks.
COSTLY_RECIPE, CHEAP_RECIPE = "light", "tiny"
# The overrides that a call gains, by the function's name. No call runs METEOR.
SMALLER = {
    **dict.fromkeys(["train", "finetune"], ("training.epochs=1",)),
    "sweep": ["training.epochs=1", "seeds=[0]"],
    **dict.fromkeys(["evaluate", "score", "extract"], ()),
}
SMALLER_BY_FILE = {  # and by a part of its first argument
    "encoders.yaml": ["seeds=[0, 1]"],
    **dict.fromkeys(["quickstart.yaml", "graph.yaml"], (f"data.drawn={{{FEW}}}",)),
    **dict.fromkeys(["kitchen", "decoders.yaml"], (f"recipe={CHEAP_RECIPE}",)),
}
# A new page is run without anyone's enabling it, so nothing else may run: it might install or upload.
PROGRAMS = ("lfan", "cat", "curl", "export", "printf")
DOCUMENTED_ADDRESS = "http://127.0.0.1:7860/"


class Reader(ExitStack):
    """`lfan` commands and Python blocks run in this process, and other commands in bash."""

    def __init__(self, page, drawn, cli, monkeypatch):
        super().__init__()
        self.cli, self.monkeypatch = cli, monkeypatch
        self.props, self.address = Props(drawn), None
        self.callback(LOCAL_PARTS.clear)
        for folder in ("benchmarks", "experiments", "features"):
            Path(folder).symlink_to(ROOT / folder)
        monkeypatch.delenv("LFAN_DATA", raising=False)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        monkeypatch.setattr("lfan.searching.index.STORES", Path("cache"))
        for name in SMALLER:
            monkeypatch.setattr(lfan, name, _smaller(name, getattr(lfan, name)))
        self.names = {"__name__": "__main__"} | self.props.variables_for(page)

    def follow(self, example):
        self.props.files_for(example.text)
        if example.file:
            Path(example.file).write_text(COUNTS.sub(FEW, example.text), encoding="utf-8")
        if example.language == "yaml":
            _validate(example)
        elif example.language == "python":
            exec(compile(example.text, example.place, "exec"), self.names)
        else:
            self._command(example.text)

    def _command(self, line):
        words = shlex.split(line, comments=True)
        assert words[0] in PROGRAMS and words[:2] != ["lfan", "push"] and "--slurm" not in words, (
            "A test does not run this command. Mark it as not run."
        )
        if words[:2] == ["lfan", "serve"]:
            self._serve(words)
        elif words[0] == "curl":
            self._curl(line)
        elif words[0] == "export":
            name = words[1].partition("=")[0]
            self.monkeypatch.setenv(name, _bash(f'{line}\nprintf %s "${name}"'))
        elif words[0] == "lfan" and not {"|", "&&"} & {*words}:
            self._lfan(line, out=words[-1] if words[-2] == ">" else None)
        else:
            _bash(line)

    def _lfan(self, line, out):
        # Bash expands the arguments and hands them back.
        arguments = _bash(f"exec 3>&1; lfan() {{ printf '%s\\0' \"$@\" >&3; }}\n{line}").split("\0")[:-1]
        result = self.cli(*arguments)
        assert not result.code, result.err
        if out:
            Path(out).write_text(result.out, encoding="utf-8")

    def _serve(self, words):
        """On a free port, until the page ends."""
        assert "--host" not in words, "A test serves only on localhost. Mark this command as not run."
        server = subprocess.Popen([sys.executable, "-m", *words, "--port", "0"], stdout=subprocess.PIPE)
        self.enter_context(server)
        self.callback(server.terminate)
        printed = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline().decode())
        assert printed, "The server printed no address."
        self.address = printed[0]

    def _curl(self, line):
        assert self.address and line.count("://") == line.count(DOCUMENTED_ADDRESS) > 0, (
            "A test calls only the server that its page started. Mark this command as not run."
        )
        if not shutil.which("curl"):
            pytest.skip("needs curl")
        options = "curl --fail --silent --show-error --noproxy '*'"
        _bash(options + line.removeprefix("curl").replace(DOCUMENTED_ADDRESS, self.address))


def _bash(script):
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", script], capture_output=True, encoding="utf-8")
    assert not done.returncode, done.stderr
    return done.stdout


def _smaller(name, function):
    @wraps(function)
    def call(*positional, **named):
        bound = inspect.signature(function).bind(*positional, **named)
        given = bound.arguments
        if SMALLER[name]:
            by_file = [
                it for part, each in SMALLER_BY_FILE.items() if part in str(bound.args[0]) for it in each
            ]
            given["overrides"] = [*given.get("overrides", ()), *SMALLER[name], *by_file]
        if "meteor" in bound.signature.parameters:
            given["meteor"] = False
        if given.get("recipe") == COSTLY_RECIPE:
            given["recipe"] = CHEAP_RECIPE
        return function(*bound.args, **bound.kwargs)

    return call


def _validate(example):
    """A recipe, or an experiment with whatever it leaves out. A sweep is checked by its command."""
    values = yaml.safe_load(example.text)
    if "streams" in values:
        Recipe.parse(load_yaml(values), example.place)
    elif example.file:
        if not values.keys() & {"variants", "grid"}:
            Experiment.load(example.file)
    else:
        Experiment.load(values if "data" in values else {"base": "experiments/quickstart.yaml"} | values)
