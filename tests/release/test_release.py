"""Programs, plug-ins and files of release 0.1.0 give what they gave then."""

import json
import zipfile
from pathlib import Path

import pytest

from lfan.config.loading import load_yaml
from tests.release.program import ARCHIVE, run_step, unpack

HERE = Path(__file__).parent
RECORDED = json.loads(zipfile.Path(ARCHIVE, "recorded.json").read_text(encoding="utf-8"))
# By a step's first word. Each step of training magnifies the last bits, in which CPUs differ.
TOLERANCES = {"resume": 2e-3, "start": 2e-3, "fresh": 1e-2, "starter": 1e-2}


def departures(then, now, tolerance, path=""):
    """Where `now` is not what was recorded. A mapping may gain keys, and lose those that were null."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from departures(value, now.get(key), tolerance, f"{path}/{key}")
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for place, pair in enumerate(zip(then, now, strict=True)):
            yield from departures(*pair, tolerance, f"{path}/{place}")
    elif now != (pytest.approx(then, rel=tolerance, abs=tolerance / 10) if isinstance(then, float) else then):
        yield f"{path} was {then!r} and is now {now!r}"


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    unpack(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LFAN_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.syspath_prepend(tmp_path / "site")


@pytest.mark.usefixtures("unpacked")
@pytest.mark.parametrize("name", RECORDED["steps"])
def test_a_step_of_the_program_gives_what_the_release_gave(name, request):
    if name == "starter":
        request.getfixturevalue("xclip")
    tolerance = TOLERANCES.get(name.replace("-", "_").split("_")[0], 2e-4)
    now = run_step(name)
    assert "\n".join(departures(RECORDED["steps"][name], now, tolerance)) == ""


@pytest.mark.parametrize("path", RECORDED["shipped"])
def test_a_shipped_file_keeps_its_path_and_values(path):
    assert load_yaml(HERE.parents[1] / path) == RECORDED["shipped"][path]
