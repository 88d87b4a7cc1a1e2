import json
import shutil

import pytest

import lfan
from lfan.sweeps import pipeline
from tests.reports.reports import chart_texts, edit_json, edit_references, overflows_a_phone, texts

# As in a grid, the names differ only in the middle.
NAMES = [f"training.epochs=1 search.max_tokens={length} search.length_penalty=1.0" for length in (1, 3, 8)]
VARIANTS = {name: {"search.max_tokens": length} for name, length in zip(NAMES, (1, 3, 8), strict=True)}


def run_sweep(experiment, out, variants):
    file = out.parent / "sweep.yaml"
    file.write_text(json.dumps({"base": str(experiment), "variants": variants}))
    return lfan.sweep(file, out=out, meteor=False)


@pytest.fixture(scope="module")
def swept(experiment, tmp_path_factory):
    variants = VARIANTS | {"translation": {"scoring": {"type": "sacrebleu"}}}
    return run_sweep(experiment, tmp_path_factory.mktemp("sweep") / "out", variants)


@pytest.fixture
def folder(swept, tmp_path):
    return shutil.copytree(swept.folder, tmp_path / "out")


def test_a_sentence_names_the_leader_and_each_scorer_has_its_table(page, swept, folder):
    page.goto(lfan.report(folder).as_uri())
    coco, translation = page.locator(".group").all()
    leader = max(swept.table.rows[:3], key=lambda row: row.figures["CIDEr"].mean)
    assert f"“{leader.variant}” scores" in texts(coco, ".verdict")[0]
    assert texts(coco, ".verdict") == [str(swept.table.verdicts[0])]
    assert (texts(coco, "td:first-child"), texts(translation, "td:first-child")) == (NAMES, ["translation"])
    assert "CIDEr" not in translation.inner_text()
    assert "validation BLEU-4" not in coco.inner_text()
    assert " ".join(NAMES) in " ".join(chart_texts(coco.locator("img").first))
    assert texts(page, ".notice") == []


def test_the_compared_columns_have_names(page, folder):
    page.goto(lfan.report(folder).as_uri())
    assert texts(page, "#columns .side > *") == [
        f"{NAMES[0]}, seed 0",
        "CIDEr",
        "translation, seed 0",
        "BLEU-4",
    ]
    assert page.locator("[value=gains]").is_disabled()
    page.locator(".side-picker").last.select_option(index=1)
    assert texts(page, "#columns .side > :first-child") == [f"{name}, seed 0" for name in NAMES[:2]]
    assert page.locator("[value=gains]").is_enabled()
    assert not overflows_a_phone(page)
    assert texts(page, "details:first-child .name:visible") == [f"{name}, seed 0" for name in NAMES[:2]]


@pytest.mark.parametrize("width", [320, 700])
def test_the_gain_is_in_sight_on_a_small_screen(page, folder, width):
    page.set_viewport_size({"width": width, "height": 700})
    page.goto(lfan.report(folder).as_uri())
    gain = page.locator(".variants td", has_text="baseline").bounding_box()
    assert 0 <= gain["x"] < gain["x"] + gain["width"] <= width


def test_a_stopped_rerun_gets_a_notice_in_place_of_the_old_table(page, experiment, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    run_sweep(experiment, tmp_path / "out", {"a": {"search.max_tokens": 1}})
    monkeypatch.setattr(pipeline, "summarise", stop)
    with pytest.raises(KeyboardInterrupt):
        run_sweep(experiment, tmp_path / "out", {"a": {"search.max_tokens": 8}})
    page.goto(lfan.report(tmp_path / "out").as_uri())
    assert "Let `lfan sweep` finish" in page.inner_text(".notice")
    assert (page.locator("table").count(), page.locator("summary").count()) == (0, 5)


def test_edited_references_and_a_teacher_get_notices(page, folder, drawn, tmp_path):
    annotations = shutil.copy(drawn / "captions.jsonl", tmp_path / "captions.jsonl")
    edit_references(annotations, "test", lambda row: [row["video_id"]])
    for header in folder.glob("runs/*/run.json"):
        edit_json(header, teacher="some/model")
        edit_json(header.with_name("videos.json"), splits={})  # as before format version 4
    page.goto(lfan.report(folder, [f"data.annotations={annotations}"]).as_uri())
    *changed, teacher = texts(page, ".notice")
    assert ["test references have changed" in each for each in changed] == [True] * len(
        [*NAMES, "translation"]
    )
    assert "model-labelled: some/model wrote" in teacher


def test_a_metric_that_the_table_does_not_know_gets_a_column(page, experiment, folder):
    for file in folder.glob("runs/*/metrics.json"):
        edit_json(file, test=json.loads(file.read_text())["test"] | {"novel": 12.34})
    page.goto(lfan.report(run_sweep(experiment, folder, VARIANTS).folder).as_uri())
    column = [title.strip() for title in texts(page, ".variants th")].index("novel") + 1
    assert texts(page, f".variants td:nth-child({column})") == ["12.3"] * 3
