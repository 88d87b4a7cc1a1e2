import json
import re
import shutil
import tomllib
from pathlib import Path

import pytest
import yaml

import lfan
from lfan.checkpoint.run_folder import Run
from lfan.config.plugins import LOCAL_PARTS
from lfan.runtime.errors import LfanError
from lfan.sweeps.plan import plan_sweep
from tests.builders import load_network, write_yaml
from tests.training.test_training import assert_same_training, interrupt, on_call

PAGE = (Path(__file__).parents[1] / "docs/parts.md").read_text(encoding="utf-8")
OBJECTIVE, EXAMPLE, KIND = (
    dict(re.findall(r"```(\w+)\n(.*?)```", section, flags=re.DOTALL)) for section in PAGE.split("\n## ")[1:4]
)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The documented package, laid out as pip would install it, with two faulty entries."""
    ((group, entries),) = tomllib.loads(EXAMPLE["toml"])["project"]["entry-points"].items()
    entries |= {"lost": "my_parts:Absent", "wrong": "my_parts:Memory"}
    (tmp_path / "my_parts.py").write_text(EXAMPLE["python"])
    metadata = tmp_path / "my_parts-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: my-parts\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    monkeypatch.syspath_prepend(tmp_path)


@pytest.mark.usefixtures("installed")
def test_the_documented_encoder_trains_and_captions(experiment, drawn, tmp_path):
    encoder = yaml.safe_load(EXAMPLE["yaml"])["model"]["encoder"]
    result = lfan.train(
        experiment, [f"model.encoder={encoder}", "training.epochs=1"], out=tmp_path / "run", meteor=False
    )
    assert load_network(result.run).encoder.gru.hidden_size == 24
    assert (
        lfan.Captioner.from_pretrained(result.run).caption(drawn / "test0000.mp4")
        == result.test.captions["test0000"]
    )


@pytest.mark.usefixtures("installed")
@pytest.mark.parametrize(
    ("name", "message"),
    [("my_grv", "Did you mean 'my_gru'"), ("lost", "cannot be loaded"), ("wrong", "subclass")],
)
def test_a_faulty_part_is_named(experiment, name, message):
    with pytest.raises(LfanError, match=message):
        lfan.train(experiment, [f"model.encoder.type={name}"])


@pytest.fixture
def forget_plugins():
    """Call it to be as a new process is."""
    yield LOCAL_PARTS.clear
    LOCAL_PARTS.clear()


@pytest.fixture
def with_objective(experiment, tmp_path, forget_plugins):
    (tmp_path / "bag.py").write_text(OBJECTIVE["python"])
    (tmp_path / "bag.yaml").write_text(f"base: {experiment}\ntraining: {{epochs: 2}}\n{OBJECTIVE['yaml']}")
    return tmp_path / "bag.yaml"


def test_the_documented_objective_learns_resumes_and_is_not_needed_afterwards(
    with_objective, tmp_path, monkeypatch, forget_plugins
):
    def train(out):
        return lfan.train(with_objective, ["training.frozen=[encoder]"], out=tmp_path / out, meteor=False)

    whole = train("whole")
    first, second = (
        epoch["objectives"]["bag"] for epoch in json.loads((whole.run / "history.json").read_text())
    )
    assert second < 0.9 * first  # with the encoder frozen, only its own layer can do that
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_call(patch, Run, "save_state", 1, interrupt)
        train("resumed")
    assert_same_training(train("resumed").run, whole.run)

    forget_plugins()
    assert lfan.evaluate(whole.run, "test", [f"plugins=[{tmp_path / 'bag.py'}]"], meteor=False) == whole.test
    forget_plugins()
    (tmp_path / "bag.py").write_text("raise SystemExit('the run caused its file to be run')")
    assert lfan.evaluate(whole.run, meteor=False) == whole.test
    assert lfan.inspect(whole.run)["problems"] == []
    assert lfan.report(whole.run, pictures=0).exists()


@pytest.mark.parametrize("named_by", ["the experiment", "the command"])
def test_a_run_does_not_resume_with_an_edited_plug_in(cli, with_objective, tmp_path, named_by):
    flags = ["plugins=[]", "--plugin", tmp_path / "bag.py"] if named_by == "the command" else []
    command = ["train", with_objective, "--out", tmp_path / "run", "--no-meteor", *flags]
    assert cli(*command, "training.epochs=1").code == 0
    (tmp_path / "bag.py").write_text(OBJECTIVE["python"].replace("return F.", "return 9 * F."))
    refused = cli(*command)
    assert refused.code == 1 and "plug-ins have changed" in refused.err


def test_the_documented_kind_of_model_is_one_file(
    cli, experiment, drawn, drawn_rows, tmp_path, forget_plugins
):
    (file := tmp_path / "look_alike.py").write_text(KIND["python"])
    (tmp_path / "kind.yaml").write_text(f"base: {experiment}\n{KIND['yaml']}")
    result = lfan.train(tmp_path / "kind.yaml", out=tmp_path / "run", meteor=False)
    captions = {row["video_id"]: row["captions"][0] for row in drawn_rows if row["split"] == "train"}
    assert {*result.test.captions.values()} <= {*captions.values()}
    assert lfan.evaluate(result.run, meteor=False) == result.test
    assert lfan.report(result.run, pictures=1).exists()

    forget_plugins()
    command = [
        "caption",
        drawn / "train0003.mp4",
        "--model",
        shutil.copytree(result.run / "model", tmp_path / "m"),
    ]
    assert "--plugin FILE" in cli(*command).err
    assert cli(*command, "--plugin", file).out == f"train0003\t{captions['train0003']}\n"


def test_a_sweep_knows_a_plug_in_by_its_content(with_objective, tmp_path):
    def run_of(folder):
        file = write_yaml(folder / "sweep.yaml", {"base": with_objective.name, "variants": {"bag": {}}})
        return plan_sweep(file, [], folder)[1][0].run.name

    moved = shutil.copytree(tmp_path, tmp_path / "moved")
    assert run_of(moved) == run_of(tmp_path)
    (moved / "bag.py").write_text(OBJECTIVE["python"] + "\nEDITED = True")
    assert run_of(moved) != run_of(tmp_path)


def test_a_sweeps_job_loads_the_file_in_its_own_process(with_objective, tmp_path):
    file = write_yaml(tmp_path / "sweep.yaml", {"base": with_objective.name, "variants": {"bag": {}}})
    assert not lfan.sweep(file, ["training.epochs=1"], out=tmp_path / "out", meteor=False, jobs=1).failed
    (history,) = tmp_path.glob("out/runs/*/history.json")
    assert "bag" in json.loads(history.read_text())[0]["objectives"]


def test_a_model_with_a_local_encoder_loads_only_if_the_file_is_passed(
    cli, experiment, drawn, tmp_path, forget_plugins
):
    (file := tmp_path / "mine.py").write_text(EXAMPLE["python"] + 'PARTS = {"local_gru": GruEncoder}')
    overrides = [f"plugins=[{file}]", "model.encoder={type: local_gru, width: 8}", "training.epochs=1"]
    result = lfan.train(experiment, overrides, out=tmp_path / "run", meteor=False)
    for command in (
        ["caption", drawn / "test0000.mp4", "--model", result.run],
        ["evaluate", result.run, "--no-meteor"],
    ):
        forget_plugins()
        refused, passed = cli(*command), cli(*command, "--plugin", file)
        assert (refused.code, passed.code) == (1, 0)
        assert "--plugin FILE" in refused.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "is not a file"),
        ("x = 1", "must name its classes"),
        (OBJECTIVE["python"].replace('"bag"', '"signcl"'), "'signcl', which is built in"),
        (OBJECTIVE["python"].replace('"bag"', '"bags"'), "unknown key 'bag'"),
    ],
    ids=["absent", "no table", "a built-in name", "another name"],
)
def test_a_faulty_file_is_named(with_objective, tmp_path, text, message):
    (tmp_path / "bag.py").write_text(text) if text else (tmp_path / "bag.py").unlink()
    with pytest.raises(LfanError, match=message):
        lfan.train(with_objective, out=tmp_path / "run")
