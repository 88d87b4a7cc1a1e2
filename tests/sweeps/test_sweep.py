import csv
import json
import shutil
from pathlib import Path
from statistics import fmean, stdev

import pytest
import yaml

import lfan
from lfan.features.featurizer import Featurizer
from lfan.io.files import exclusive
from lfan.runtime.errors import LfanError
from lfan.sweeps.plan import plan_sweep
from lfan.training.loop import Trainer
from tests.builders import write_yaml
from tests.damage import YAML_PIECES, damaged_copies, fuzz

SHIPPED = sorted(Path(__file__).parents[2].glob("experiments/sweeps/*.yaml"))
VARIANTS = {
    "base": None,
    "gru": {"model.decoder.attention_cell": "gru"},
    "base again": {"training": {"lr": 0.02}},
}


@pytest.fixture
def write_sweep(experiment, tmp_path):
    def write(**values):
        common = {"training.epochs": 2, "data.store": None}
        path = tmp_path / "sweep.yaml"
        path.write_text(json.dumps({"base": str(experiment), "common": common} | values))  # keeps the order
        return path

    return write


def count_calls(monkeypatch, owner, method):
    calls, original = [], getattr(owner, method)
    monkeypatch.setattr(owner, method, lambda *arguments: calls.append(1) or original(*arguments))
    return calls


def scores(folder):
    with (folder / "table.csv").open() as file:
        return {
            row.pop("variant"): row | {"minutes": None, "ms a caption": None} for row in csv.DictReader(file)
        }


def test_work_is_done_once_and_the_table_holds_the_runs_scores(write_sweep, tmp_path, monkeypatch, cli):
    extracted, trained = (
        count_calls(monkeypatch, Featurizer, "start"),
        count_calls(monkeypatch, Trainer, "fit"),
    )
    command = [
        "sweep",
        write_sweep(variants=VARIANTS, seeds=[0, 1]),
        "--out",
        tmp_path / "out",
        "--no-meteor",
    ]
    first = cli(*command)
    assert (first.code, len(extracted), len(trained)) == (0, 30, 4)
    for state in tmp_path.glob("out/runs/*/state.pt"):
        state.unlink()
    assert (cli(*command).out, len(extracted), len(trained)) == (first.out, 30, 4)

    def ciders(name):
        return [
            json.loads(path.read_text())["test"]["CIDEr"]
            for path in tmp_path.glob(f"out/runs/{name}-*/metrics.json")
        ]

    row = scores(tmp_path / "out")["gru"]
    found = [float(row[column]) for column in ("CIDEr", "CIDEr deviation", "CIDEr difference")]
    assert found == pytest.approx(
        [fmean(ciders("gru")), stdev(ciders("gru")), fmean(ciders("gru")) - fmean(ciders("base"))]
    )
    assert float(scores(tmp_path / "out")["base again"]["CIDEr difference"]) == 0
    assert 0 < float(row["FLOPs a caption"]) != float(scores(tmp_path / "out")["base"]["FLOPs a caption"])


def test_a_users_table_is_not_replaced_and_nothing_is_trained_first(write_sweep, tmp_path):
    (table := tmp_path / "out/table.csv").parent.mkdir()
    table.write_text("my,own\n")
    with pytest.raises(LfanError, match=r"table\.csv was not written by lfan"):
        lfan.sweep(write_sweep(variants={"a": {}}), out=table.parent, meteor=False)
    assert table.read_text() == "my,own\n"
    assert not (tmp_path / "out/runs").exists()


def test_a_run_is_reused_only_if_its_stored_settings_are_todays(write_sweep, tmp_path, caplog):
    """Editing the stored settings stands for a run made under another default, or before a key existed."""
    file, out = write_sweep(variants={"a": {"training.epochs": 1}}), tmp_path / "out"
    lfan.sweep(file, out=out, meteor=False)
    (config,) = out.glob("runs/*/config.yaml")
    stored = yaml.safe_load(config.read_text())

    def planned_with(search):
        write_yaml(config, stored | {"search": search})
        return plan_sweep(file, [], out)[1][0].run

    assert (
        planned_with({key: it for key, it in stored["search"].items() if key != "samples"}) == config.parent
    )
    caplog.set_level("INFO", "lfan")
    assert planned_with(stored["search"] | {"length_penalty": 0.123}) != config.parent
    assert "search.length_penalty was 0.123" in caplog.text


def test_each_seed_can_start_from_a_run_of_its_own(write_sweep, tmp_path):
    file = write_sweep(variants={"tuned": {"start_from.run": "first-{seed}"}}, seeds=[3, 5])
    _, cells = plan_sweep(file, [], tmp_path)
    assert [cell.experiment.start_from.run for cell in cells] == ["first-3", "first-5"]


def test_new_weights_behind_start_from_are_noticed(write_sweep, experiment, trained, jolted, tmp_path):
    donor = shutil.copytree(trained.run / "model", tmp_path / "donor")
    settings = {
        "start_from.run": str(donor),
        "training.epochs": 1,
        "data.store": str(experiment.parent / "store"),
    }
    file = write_sweep(variants={"tuned": settings})
    assert lfan.sweep(file, out=tmp_path / "out", meteor=False).failed == {}
    shutil.copy(jolted / "model/weights.safetensors", donor)
    failed = lfan.sweep(file, out=tmp_path / "out", meteor=False).failed
    assert "weights of start_from have changed" in failed["tuned, seed 0"]


def test_a_second_command_on_one_sweep_is_refused(write_sweep, tmp_path):
    with exclusive(tmp_path / "out"), pytest.raises(LfanError, match="Another command"):
        lfan.sweep(write_sweep(variants=VARIANTS), out=tmp_path / "out")


def test_a_newer_sweep_or_run_is_refused_by_name(write_sweep, experiment, tmp_path):
    (tmp_path / "out").mkdir()
    for kind in ("sweep", "run"):
        (tmp_path / f"out/{kind}.json").write_text('{"format_version": 99}')
    with pytest.raises(LfanError, match=r"sweep format 99.*Upgrade"):
        lfan.sweep(write_sweep(variants=VARIANTS), out=tmp_path / "out")
    with pytest.raises(LfanError, match=r"run format 99.*Upgrade"):
        lfan.train(experiment, out=tmp_path / "out")


def test_no_name_leads_out_of_the_folder(write_sweep, tmp_path):
    names = ["../../up", "/top", "..", "a\\b", "语" * 150]
    _, cells = plan_sweep(
        write_sweep(variants={name: {"search.beam": len(name)} for name in names}), [], tmp_path
    )
    for cell in cells:
        cell.run.mkdir(parents=True)
        assert cell.run.resolve().parent == tmp_path / "runs"


def test_fuzzed_sweep_files_give_a_plan_or_a_message(write_sweep, tmp_path):
    path = write_sweep(variants=VARIANTS, grid={"search.beam": [1]}, seeds=[1], baseline=None)
    text = yaml.safe_dump(json.loads(path.read_text())).encode()
    fuzz(path, damaged_copies(text, 200, YAML_PIECES), lambda: plan_sweep(path, [], tmp_path))


def test_a_failed_run_does_not_stop_the_rest(write_sweep, tmp_path, cli):
    file = write_sweep(variants={"explodes": {"training.lr": 1e30}, "fine": {}}, baseline="fine")
    result = cli("sweep", file, "--out", tmp_path / "out", "--no-meteor")
    assert result.code == 1
    assert "'explodes, seed 0'" in lfan.inspect(tmp_path / "out")["problems"][0]
    assert "explodes, seed 0 failed: The loss is not finite" in result.err
    assert [row["seeds finished"] for row in scores(tmp_path / "out").values()] == ["0", "1"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.encoder.widht": 8}, "Did you mean 'width'"),
        ({"data.annotations": "absent.csv"}, "does not exist"),
        ({"recipe.streams.regions": None}, "no stream of regions"),
        ({"model.encoder": {"type": "st2", "width": 12, "max_frames": 2}}, "max_frames"),
        ({"start_from.run": "absent"}, "no trained model"),
        ({"seed": 3}, "`seeds`"),
    ],
)
def test_a_bad_variant_is_refused_by_name_before_any_run(write_sweep, tmp_path, settings, message):
    with pytest.raises(LfanError, match=f"(?s)Variant 'last'.*{message}"):
        lfan.sweep(write_sweep(variants={"first": {}, "last": settings}), out=tmp_path / "out")
    assert not (tmp_path / "out/runs").exists()


def test_a_grid_crosses_its_values_and_only_conflicting_recipes_part_stores(write_sweep, tmp_path):
    grid = {"recipe.frames": [2, 3], "recipe.streams.motion": [None, "difference"]}
    _, cells = plan_sweep(write_sweep(grid=grid), ["search.beam=7", "seeds=[4]"], tmp_path)
    assert cells[1].variant == "recipe.frames=2 recipe.streams.motion=difference"
    stores = [cell.experiment.data.store for cell in cells]
    assert stores[0] == stores[1] != stores[2] == stores[3]
    assert {(cell.experiment.search.beam, cell.experiment.seed) for cell in cells} == {(7, 4)}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({}, "give `variants`"),
        ({"variants": {True: {}}}, "Put quotes"),
        ({"variants": {"a": {}}, "seeds": [1, 1]}, "repeat"),
        ({"variants": {"a": {}}, "baseline": "b"}, "`baseline` must be one of"),
        ({"grid": {key: list(range(100)) for key in "abcdef"}}, "the limit is"),
    ],
)
def test_an_unsound_sweep_is_refused(tmp_path, values, message):
    with pytest.raises(LfanError, match=message):
        plan_sweep(write_yaml(tmp_path / "sweep.yaml", {"base": "any.yaml"} | values), [], tmp_path)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_sweeps_have_distinct_runs(path, tmp_path):
    _, cells = plan_sweep(path, [], tmp_path)
    assert len({cell.run for cell in cells}) == len(cells) > 1


def test_the_verdict_scores_unsegmented_captions_as_the_run_does(write_sweep, drawn, tmp_path):
    """The references have spaces between their words, and the run is then given captions without."""
    rows = [json.loads(line) for line in (drawn / "captions.jsonl").read_text().splitlines()]
    texts = {row["video_id"]: f"一个 {'红蓝绿'[at % 3]}色 圆形 正在 移动" for at, row in enumerate(rows)}
    (file := tmp_path / "zh.jsonl").write_text(
        "".join(json.dumps(row | {"captions": [texts[row["video_id"]]]}) + "\n" for row in rows)
    )
    sweep = write_sweep(variants={"a": {"data.annotations": str(file), "training.epochs": 1}})
    lfan.sweep(sweep, out=tmp_path / "out", meteor=False)
    (saved,) = tmp_path.glob("out/runs/*/predictions/test.json")
    ids = [row["video_id"] for row in json.loads(saved.read_text())]
    saved.write_text(json.dumps([{"video_id": it, "caption": texts[it].replace(" ", "")} for it in ids]))
    (verdict,) = lfan.sweep(sweep, out=tmp_path / "out", meteor=False).table.verdicts
    assert verdict.score == pytest.approx(lfan.score(saved, file, meteor=False)["CIDEr"], abs=0.01)
    assert verdict.score > 0


def test_a_finished_sweep_is_not_refused_for_what_only_a_new_run_would_be(write_sweep, tmp_path, monkeypatch):
    file, short = write_sweep(variants={"a": None}), ["text.max_tokens=3", "training.epochs=1"]
    with monkeypatch.context() as patch:  # as earlier releases trained on cut captions
        patch.setattr("lfan.training.lessons.MANY_CUT", 1)
        table = lfan.sweep(file, short, out=tmp_path / "out", meteor=False).table
    assert lfan.sweep(file, short, out=tmp_path / "out", meteor=False).table == table
