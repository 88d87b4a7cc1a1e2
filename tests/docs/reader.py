"""Follows a page as its reader would, in a folder that holds the files that the page speaks of.

Every command really runs. The work is kept small by the constructed `FILES`, `FEW` and `SMALLER`. So a
page's commands are checked, and the scores that it promises are not.
"""

import csv
import inspect
import json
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

import lfan
from lfan.config.loading import load_yaml
from tests.docs.pages import ROOT

# What replaces the numbers of drawn clips in a block that is saved as a file.
COUNTS, FEW = re.compile(r"train: \d+, validation: \d+, test: \d+"), "train: 16, validation: 4, test: 4"
# The overrides that a call gains, by the function's name or by its first argument. No call runs METEOR.
SMALLER = {
    "train": ["training.epochs=1"],
    "finetune": ["training.epochs=1"],
    "sweep": ["training.epochs=1", "seeds=[0, 1]"],
    "evaluate": [],
    "experiments/quickstart.yaml": [f"data.drawn={{{FEW}}}"],
}
# The drawn clips in each file or folder. A name is made only if the page has it.
FILES = {
    **dict.fromkeys(["clip.mp4", "new.mp4"], ("test0000",)),
    **dict.fromkeys(["clips", "captions.csv"], tuple(f"train{number:04d}" for number in range(6))),
    **dict.fromkeys(["more", "more.csv"], ("validation0000", "validation0001")),
}
DOCUMENTED_ADDRESS = "http://127.0.0.1:7860/"


class Reader(ExitStack):
    """`lfan` commands and Python blocks run in this process, and other commands in bash."""

    def __init__(self, page, drawn, cli, monkeypatch):
        super().__init__()
        self.cli, self.monkeypatch = cli, monkeypatch
        self.names, self.address = {"__name__": "__main__"}, None
        for name, clips in FILES.items():
            if name in page.text:
                _make(Path(name), clips, drawn)
        for folder in ("benchmarks", "experiments", "features"):
            Path(folder).symlink_to(ROOT / folder)
        monkeypatch.delenv("LFAN_DATA", raising=False)
        monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        monkeypatch.setenv("PYTHONPATH", str(ROOT), prepend=os.pathsep)
        for name in SMALLER.keys() & lfan.__all__:
            monkeypatch.setattr(lfan, name, _smaller(name, getattr(lfan, name)))

    def follow(self, example):
        if example.file:
            Path(example.file).write_text(COUNTS.sub(FEW, example.text), encoding="utf-8")
        if example.language == "yaml":
            if example.file:  # the others are fragments
                load_yaml(example.file)
        elif example.language == "python":
            exec(compile(example.text, example.place, "exec"), self.names)
        else:
            self._command(example.text)

    def _command(self, line):
        words = shlex.split(line, comments=True)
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
        added = [*SMALLER[name], *SMALLER.get(str(bound.args[0]), ())]
        bound.arguments |= {"overrides": [*bound.arguments.get("overrides", ()), *added], "meteor": False}
        return function(*bound.args, **bound.kwargs)

    return call


def _make(path, clips, drawn):
    if path.suffix == ".csv":
        rows = map(json.loads, (drawn / "captions.jsonl").read_bytes().splitlines())
        captions = {row["video_id"]: row["captions"][0] for row in rows}
        with path.open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("video", "caption"), *((f"{it}.mp4", captions[it]) for it in clips)])
        return
    (path.parent if path.suffix else path).mkdir(parents=True, exist_ok=True)
    for clip in clips:
        shutil.copy(drawn / f"{clip}.mp4", path)
