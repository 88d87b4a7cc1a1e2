"""A run's report tells the truth about its scores, whatever has become of its data."""

import json
import shutil

import numpy as np
import pytest
from sacrebleu import sentence_bleu

import lfan
from lfan.checkpoint.run_folder import Run
from lfan.reports import ASSETS, charts
from lfan.reports.view import clip_view
from tests.builders import TINY_EXPERIMENT, random_streams, tiny_model, video_of
from tests.reports.reports import (
    chart_texts,
    data_of,
    edit_json,
    edit_references,
    overflows_a_phone,
    own_copy,
    pictured,
    rescore,
    texts,
)

TEST_IDS = [f"test{number:04d}" for number in range(5)]


@pytest.fixture
def copy(trained, drawn, tmp_path):
    return own_copy(trained.run, drawn, tmp_path)


@pytest.fixture
def run(copy):
    return copy[0]


def show(page, run, **options):
    page.goto(lfan.report(run, **{"pictures": 0} | options).as_uri())


def test_by_sentence_bleu_a_perfect_short_caption_is_the_best(page, copy):
    run, data = copy
    references = dict(zip(TEST_IDS, ["hello there", *["one two three four five"] * 4], strict=True))
    captions = dict(
        zip(TEST_IDS, ["hello there", "one two three four", "one two", "no", "w" * 90], strict=True)
    )
    edit_references(data / "captions.jsonl", "test", lambda row: [references[row["video_id"]]])
    (run / "config.yaml").write_text(
        (run / "config.yaml").read_text().replace("type: coco", "type: sacrebleu")
    )
    rescore(run, captions)
    show(page, run)
    expected = [sentence_bleu(captions[id], [references[id]]).score for id in TEST_IDS]
    assert list(map(float, texts(page, ".score"))) == pytest.approx(expected, abs=0.06)
    page.select_option("#order", "worst")
    assert (texts(page, ".caption")[-1], texts(page, ".score")[-1]) == ("hello there", "100.0")
    assert not overflows_a_phone(page)  # with sacreBLEU's signature, and a long word among the commonest


@pytest.mark.parametrize(("split", "column"), [("validation", 2), ("test", 3)])
def test_edited_references_change_nothing_unless_the_run_kept_none(page, copy, trained, split, column):
    run, data = copy
    captions = getattr(trained, split).captions
    edit_references(data / "captions.jsonl", split, lambda row: [captions[row["video_id"]]])
    show(page, run)
    assert texts(page, ".notice") == []
    edit_json(run / "videos.json", splits={})  # as before format version 4
    show(page, run)
    (notice,) = texts(page, ".notice")
    assert f"The {split} references have changed" in notice
    assert page.locator("h1 + .notice[role=alert]").is_visible()
    assert texts(page, f"#scores td:nth-child({column}) small") == []
    assert texts(page, f"#scores td:nth-child({5 - column}) small") != []


@pytest.mark.parametrize("skip_missing", ["false", "true"])
def test_a_damaged_video_leaves_a_gap(page, copy, skip_missing):
    run, data = copy
    config = (run / "config.yaml").read_text().replace("skip_missing: false", f"skip_missing: {skip_missing}")
    (run / "config.yaml").write_text(config)
    (data / "validation0001.mp4").write_text("junk")
    assert pictured(lfan.report(run)) == set(TEST_IDS)
    show(page, run, split="validation", pictures=5)
    assert (page.locator("summary").count(), page.locator("summary img").count()) == (5, 4)
    assert texts(page, ".notice") == []
    page.click("summary:has-text('validation0001')")
    page.get_by_text("video has changed since it was scored").wait_for()


def test_other_footage_under_the_same_names_gets_no_old_boxes(copy, tmp_path):
    run, data = copy
    other = shutil.copytree(data, tmp_path / "other")
    shutil.copy(data / "train0000.mp4", other / "test0001.mp4")
    assert pictured(lfan.report(run, videos=other)) == set(TEST_IDS) - {"test0001"}


def test_a_run_without_its_store_and_annotations_has_its_pictures(copy, tmp_path):
    run, data = copy
    shutil.rmtree(tmp_path / "store")
    (data / "captions.jsonl").unlink()
    assert pictured(lfan.report(run)) == set(TEST_IDS)
    assert not (tmp_path / "store").exists()


def test_leaked_test_clips_are_stated_above_the_scores(page, run):
    scores = json.loads((run / "metrics.json").read_text())
    edit_json(run / "metrics.json", test=scores["test"] | {"leaked_videos": 2})
    show(page, run)
    assert "trained on 2 of these 5 test clips" in page.inner_text(".notice")
    assert page.locator(".notice").bounding_box()["y"] < page.locator("#scores").bounding_box()["y"]


def test_an_empty_history_gives_a_report_without_curves(page, run):
    (run / "history.json").write_text("[]")
    show(page, run)
    assert (page.locator("#scores").count(), page.locator("#best").count()) == (1, 0)


def test_a_damaged_drawn_clip_leaves_a_gap(tmp_path):
    data = {"drawn": {"train": 5, "validation": 2, "test": 2}}
    run = lfan.train(TINY_EXPERIMENT | {"data": data}, ["training.epochs=1"], out=tmp_path, meteor=False).run
    (run / "drawn/validation0001.mp4").write_text("junk")
    assert pictured(lfan.report(run, split="validation")) == {"validation0000"}


@pytest.mark.parametrize(
    ("features", "videos", "mapped"), [("{}", "yt-{}", True), ("yt-{}", "{}", True), ("{}.mp4", "{}", False)]
)
def test_videos_are_found_for_ready_made_features(page, drawn, tmp_path, features, videos, mapped):
    for folder in ("features", "videos"):
        (tmp_path / folder).mkdir()
    for clip in drawn.glob("*.mp4"):
        values = np.random.default_rng(list(clip.stem.encode())).normal(size=(3, 4)).astype("float32")
        np.save(tmp_path / "features" / f"{features.format(clip.stem)}.npy", values)
        shutil.copy(clip, tmp_path / "videos" / f"{videos.format(clip.stem)}.mp4")
    (tmp_path / "ids.txt").write_text(
        "".join(f"{clip.stem} yt-{clip.stem}\n" for clip in drawn.glob("*.mp4"))
    )
    data = {
        "annotations": str(drawn / "captions.jsonl"),
        "features": {"appearance": str(tmp_path / "features")},
        "id_map": str(tmp_path / "ids.txt") if mapped else None,
    }
    model = {"encoder": {"type": "mean_pool", "width": 8}, "decoder": TINY_EXPERIMENT["model"]["decoder"]}
    settings = TINY_EXPERIMENT | {"data": data, "recipe": None, "model": model}
    run = lfan.train(settings, ["training.epochs=1"], out=tmp_path / "run", meteor=False).run
    show(page, run, videos=tmp_path / "videos", pictures=5)
    assert page.locator("summary img").count() == 5


def test_a_folder_of_videos_must_exist(cli, run):
    result = cli("report", run, "--videos", run / "absent")
    assert (result.code, "is not a folder" in result.err) == (1, True)


@pytest.mark.parametrize("name", ["run/metrics.json", "run/cost.json", "data/captions.jsonl", "run/model"])
def test_out_replaces_nothing_but_a_page(cli, run, name):
    def contents():
        return {file: file.read_bytes() for file in run.parent.rglob("*.json*")}

    before, result = contents(), cli("report", run, "--out", run.parent / name)
    assert (result.code, str(run.parent / name) in result.err) == (1, True)
    assert contents() == before


def test_out_replaces_only_an_unchanged_report_and_refuses_before_any_work(run, tmp_path):
    for _ in range(2):
        edited = lfan.report(run, out=tmp_path / "page", pictures=0)
    assert data_of(edited)["sides"]
    edited.write_text(edited.read_text() + "<p>My notes</p>")
    (tmp_path / "index.html").write_text("<!doctype html>My site")
    for file in (edited, tmp_path / "index.html"):
        before = file.read_bytes()
        for source in (run, tmp_path / "not even read"):
            with pytest.raises(lfan.LfanError, match="is not replaced"):
                lfan.report(source, out=file, pictures=0)
        assert file.read_bytes() == before


def test_a_curve_may_be_empty():
    assert charts.curve("Training loss", [], 0).startswith("data:image/svg")


def test_the_best_epoch_is_marked_on_both_curves(page, run):
    history = json.loads((run / "history.json").read_text())
    history = [
        epoch | {"validation_score": score} for epoch, score in zip(history, [9, 2, 9, 4], strict=True)
    ]
    (run / "history.json").write_text(json.dumps(history))
    show(page, run)
    assert ["best epoch: 3" in chart_texts(chart) for chart in page.locator(".panels img").all()] == [
        True
    ] * 2


def test_baselines_and_any_metric_stand_beside_the_scores(page, copy):
    run, _ = copy
    rescore(
        run, {id: references[0] for id, references in data_of(lfan.report(run, pictures=0))["references"]}
    )
    show(page, run)
    assert page.locator("#baselines, .verdict").count() == 0

    scores = {split: each | {"novel": 12.34} for split, each in Run(run).scores().items()}
    own = scores["test"]["CIDEr"]
    theirs = {"constant": 0.0, "nearest": own - 0.001, "start": own + 1}
    baselines = {name: {"validation": {}, "test": {"CIDEr": score}} for name, score in theirs.items()}
    edit_json(run / "metrics.json", **scores, baselines=baselines)
    show(page, run)
    assert texts(page, "#baselines tr:has-text('CIDEr') td") == [
        f"{it:.1f}" for it in (own, *theirs.values())
    ]
    assert texts(page, "#baselines tr:has-text('novel') td") == ["12.3", "n/a", "n/a", "n/a"]
    assert not overflows_a_phone(page)


def test_the_report_has_the_verdict_that_training_printed(page, trained, run):
    show(page, run)
    assert texts(page, ".verdict") == [trained.verdict]


def test_a_teachers_captions_are_called_model_labelled(page, run):
    show(page, run)
    assert "teacher" not in page.inner_text("body")
    edit_json(run / "run.json", teacher="some/<b>model")
    show(page, run)
    assert "model-labelled: some/<b>model wrote them" in page.inner_text("#teacher")
    assert texts(page, "h2")[0] == "Agreement with the teacher"
    page.click("summary")
    assert page.inner_text("details h3") == "Model-labelled captions"


@pytest.mark.parametrize(("bridge", "has_panel"), [(None, True), ("mix", False)])
def test_a_model_that_sees_no_frames_has_no_attention_panel(page, bridge, has_panel):
    retrieval = {"stream": "motion", "neighbours": 2, "bridge": bridge}
    model = tiny_model({"type": "transformer"}, entries="abc", retrieval=retrieval)
    view = clip_view(model, video_of(random_streams(1, frames=2)), [5, 6], None)
    page.set_content("<lfan-viewer></lfan-viewer>")
    page.add_script_tag(path=ASSETS / "viewer.js")
    page.locator("lfan-viewer").evaluate("(viewer, view) => { viewer.dataset.view = view }", json.dumps(view))
    assert bool(page.locator(".words button, .bar").count()) == has_panel
