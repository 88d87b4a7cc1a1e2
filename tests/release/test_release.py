"""Programs, plug-ins and files of release 0.1.0 give what they gave then."""

import json
import re
import zipfile
from pathlib import Path

import pytest

import lfan
from lfan.config.former import with_former_defaults
from lfan.config.loading import load_yaml
from tests.release.program import ARCHIVE, run_step, unpack

HERE = Path(__file__).parent
RECORDED = json.loads(zipfile.Path(ARCHIVE, "recorded.json").read_text(encoding="utf-8"))
# By a step's first word. Each step of training magnifies the last bits, in which CPUs differ.
TOLERANCES = {"resume": 2e-3, "start": 2e-3, "fresh": 1e-2, "starter": 1e-2}
RETUNED = ("experiments/msrvtt-mini/lfan", "experiments/sign/wlasl")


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


def without_new_columns(step):
    """A sweep's table has gained two columns at its end: the FLOPs and time of a caption."""

    def cut(table):
        if table.startswith("|"):
            return re.sub(r"( [^|]+ \|){2}$", "", table, flags=re.M)
        if table.startswith("\\"):
            return re.sub(r"( & [^&\n]+){2}(?= \\\\$)", "", table, flags=re.M).replace("rr}", "}", 1)
        return re.sub(r"(  +\S+( \S+)*){2}$", "", table, flags=re.M)

    texts = {key: [*map(cut, step[key])] for key in ("tables", "files")}
    return step | texts | {"csv": [row[:-2] for row in step["csv"]]}


@pytest.fixture
def unpacked(tmp_path, monkeypatch):
    unpack(tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LFAN_DATA", str(tmp_path))
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.syspath_prepend(tmp_path / "site")


@pytest.mark.usefixtures("unpacked")
@pytest.mark.parametrize("name", RECORDED["steps"])
def test_a_step_of_the_program_gives_what_the_release_gave(name, request, monkeypatch):
    if name == "starter":
        request.getfixturevalue("xclip")
    kind = name.replace("-", "_").split("_")[0]
    if kind in ("fresh", "defaults") or name == "start_from":
        # New runs get today's defaults. With the former ones spelt out, they must train as they did.
        monkeypatch.setattr(
            "lfan.runs.pipeline.with_earlier_defaults", lambda it, _: with_former_defaults(it)
        )
    tolerance, now = TOLERANCES.get(kind, 2e-4), run_step(name)
    if name == "sweep":
        now = without_new_columns(now)
    assert "\n".join(departures(RECORDED["steps"][name], now, tolerance)) == ""


@pytest.mark.parametrize("path", RECORDED["shipped"])
def test_a_shipped_file_keeps_its_path_and_a_base_or_recipe_its_values(path):
    values = load_yaml(HERE.parents[1] / path)
    if path.startswith(RETUNED):
        assert values["data"].items() >= RECORDED["shipped"][path]["data"].items()
    else:
        assert values == RECORDED["shipped"][path]


@pytest.mark.usefixtures("unpacked")
def test_a_released_encoder_is_started_from_in_its_own_form_while_a_new_one_gets_todays():
    def form(out, *overrides):
        run = lfan.train("lfan.yaml", ["training.epochs=1", *overrides], out=out, meteor=False).run
        return load_yaml(run / "config.yaml")["model"]["encoder"]["latent_edges"]

    assert (form("tuned", "start_from.run=runs/lfan"), form("new")) == ("gelu", "softmax")
