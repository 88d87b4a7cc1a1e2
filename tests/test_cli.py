import json
import shutil
from pathlib import Path

import pytest

import lfan
from lfan.checkpoint.finding import NEWEST_STARTER, STARTERS
from tests.builders import TINY_EXPERIMENT, write_yaml


def test_drawn_clips_are_learnt_from_the_video(cli, tmp_path, monkeypatch):
    """With motion from pixels alone, which needs no download, the direction is what can be learnt."""
    monkeypatch.chdir(tmp_path)
    data = {"drawn": {"train": 80, "validation": 8, "test": 20}}
    write_yaml(tmp_path / "experiments/demo/tiny.yaml", TINY_EXPERIMENT | {"data": data})
    settings = ["training.epochs=20", "training.captions_per_video=3", "training.videos_per_batch=8"]
    settings += ["model.encoder.dropout=0", "model.decoder.dropout=0", "training.lr=0.01"]
    settings += ["recipe.streams.appearance=null", "recipe.streams.regions=null", "model.encoder.graph=null"]
    settings += [f"model.encoder.{stage}=false" for stage in ("fusion", "alignment", "positions", "latent")]
    result = cli("train", "experiments/demo/tiny.yaml", *settings, "--no-meteor")
    assert result.code == 0
    assert "test0000\ta " in result.out
    assert "CIDEr" in result.out

    rows = map(json.loads, Path("runs/demo/tiny/drawn/captions.jsonl").read_text().splitlines())
    directions = {row["video_id"]: row["captions"][0].split()[-1] for row in rows}

    def right(**options):
        captions = lfan.evaluate("runs/demo/tiny", meteor=False, **options).captions
        return sum(caption.endswith(directions[video]) for video, caption in captions.items())

    assert right() >= 16
    assert right(shuffle_features=True) <= 10


def test_caption_evaluate_and_score_agree(cli, jolted, drawn, tmp_path):
    model = shutil.copytree(jolted / "model", tmp_path / "elsewhere")
    captioned = cli("caption", *sorted(drawn.glob("train*.mp4")), "--model", model, "--format", "json")
    saved = tmp_path / "predictions.json"
    evaluated = cli("evaluate", jolted, "--split", "train", "--predictions", saved, "--json", "--no-meteor")
    assert json.loads(captioned.out) == [row | {"keywords": []} for row in json.loads(saved.read_text())]
    assert len({row["caption"] for row in json.loads(captioned.out)}) > 2
    scored = cli("score", saved, "--references", drawn / "captions.jsonl", "--json", "--no-meteor")
    assert json.loads(scored.out) == json.loads(evaluated.out) | {"scored_videos": 20, "total_videos": 30}


def test_predictions_never_replace_a_users_file(cli, trained, tmp_path):
    (mine := tmp_path / "captions.json").write_text("mine")
    assert cli("evaluate", trained.run, "--no-meteor", "--predictions", mine).code == 1
    assert mine.read_text() == "mine"


def test_evaluation_does_not_depend_on_the_batch_size(jolted):
    alone, in_sevens = (
        lfan.evaluate(jolted, "train", [f"training.evaluation_batch={size}"], meteor=False) for size in (1, 7)
    )
    assert alone == in_sevens
    assert list(alone.captions) == [f"train{number:04d}" for number in range(20)]
    assert len(set(alone.captions.values())) > 2


def test_caption_names_a_bad_file_and_goes_on(cli, trained, drawn, tmp_path):
    (tmp_path / "[bold]bad.mp4").write_text("junk")
    result = cli("caption", tmp_path / "[bold]bad.mp4", drawn / "test0000.mp4", "--model", trained.run)
    assert (result.code, result.out) == (1, f"test0000\t{trained.test.captions['test0000']}\n")
    assert "[bold]bad.mp4" in result.err


def test_without_a_model_the_starter_is_used(cli, trained, drawn, monkeypatch):
    monkeypatch.setitem(STARTERS, NEWEST_STARTER, trained.run / "model")
    assert cli("caption", drawn / "test0000.mp4").out == f"test0000\t{trained.test.captions['test0000']}\n"


def test_inspect_knows_each_kind(cli, trained, drawn, experiment):
    expected = {
        drawn / "test0000.mp4": {"frames": 12, "duration": pytest.approx(2), "width": 96, "height": 96},
        drawn / "captions.jsonl": {
            "videos": 30,
            "captions": 90,
            "splits": {"train": 20, "validation": 5, "test": 5},
        },
        drawn: {"videos": 30},
        experiment.parent / "store": {"kind": "store", "videos": 30},
        trained.run: {"kind": "run", "epochs": 4},
        trained.run / "model": {"kind": "model"},
    }
    for path, facts in expected.items():
        report = json.loads(cli("inspect", path, "--json").out)
        assert {key: report[key] for key in facts} == facts
        assert "problems: []" in cli("inspect", path).out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.yaml"], "absent.yaml"),
        (["train", "{experiment}", "device=tpu"], "no device 'tpu'"),
        (["evaluate", "."], "is not a run"),
        (["evaluate", "{run}", "--split", "tset"], "unknown split"),
        (["evaluate", "{run}", "model.encoder.width=9"], "fixed by training"),
        (["caption", "a.mp4", "--model", "."], "no trained model"),
        (["caption", "a.mp4", "--model", "{run}", "--set", "search.bean=1"], "Did you mean 'beam'"),
        (["caption", "a.mp4", "--model", "{run}", "--set", "recipe.frames=9"], "fixed by training"),
        (["caption", "a.mp4", "b.mp4", "--format", "srt"], "Add --out"),
        (["caption", "a.mp4", "--format", "vtt", "--alternatives", "2"], "text, json or jsonl"),
        (["caption", "a.mp4", "--segments"], "--format json"),
        (["caption", "a.mp4", "--out", "subtitles"], "srt, vtt or jsonl"),
        (["extract", ".", "--recipe", "{experiment}", "--out", "store"], "unknown key"),
        (["score", "a.json", "--references", "b.json"], "b.json"),
        (["inspect", "absent"], "does not exist"),
    ],
)
def test_a_mistake_gives_one_message(cli, trained, experiment, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    result = cli(*(word.format(run=trained.run, experiment=experiment) for word in arguments))
    assert (result.code, result.out, result.err.count("Error:")) == (1, "", 1)
    assert message in result.err


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [("weights.safetensors", "junk", "damaged"), ("model.json", '{"format_version": 9}', "model format 9")],
)
def test_a_damaged_or_newer_model_is_refused(trained, tmp_path, file, content, message):
    model = shutil.copytree(trained.run / "model", tmp_path / "model")
    (model / file).write_text(content)
    with pytest.raises(lfan.LfanError, match=message):
        lfan.Captioner.from_pretrained(model)


def test_overrides_are_bare_words_or_follow_set(cli, jolted, drawn, tmp_path):
    video = shutil.copy(drawn / "test0000.mp4", tmp_path / "a=b.mp4")
    for command in (["caption", video, "--model", jolted], ["evaluate", jolted, "--no-meteor"]):
        plain, bare = cli(*command), cli(*command, "search.max_tokens=1")
        assert plain.out != bare.out == cli(*command, "--set", "search.max_tokens=1").out
    extract = ["extract", video, "--recipe", "tiny", "--out", tmp_path / "store"]
    assert cli(*extract, "streams.appearance=null", "--set", "streams.regions=null").code == 0
    assert list(lfan.inspect(tmp_path / "store")["streams"]) == ["motion"]
