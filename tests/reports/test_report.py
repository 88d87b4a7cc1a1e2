import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image
from pycocoevalcap.cider.cider import Cider

import lfan
from lfan.reports import ASSETS
from lfan.reports.view import clip_view
from lfan.video.reader import Video
from tests.builders import (
    random_streams,
    tiny_model,
    video_of,
    write_video,
    write_yaml,
)
from tests.reports.reports import data_of, texts

MARKUP = "</script><script>alert(1)</script><!-- --><img src=x onerror=alert(2)>"


@pytest.fixture(scope="module")
def report(trained, tmp_path_factory):
    return lfan.report(trained.run, out=tmp_path_factory.mktemp("report") / "report.html", pictures=3)


def test_each_clip_has_its_saved_caption_and_its_own_cider(report, trained):
    data = data_of(report)
    clips, captions = data["sides"][0]["clips"], trained.test.captions
    assert {clip["id"]: clip["caption"] for clip in clips} == captions
    _, expected = Cider().compute_score(dict(data["references"]), {id: [captions[id]] for id in captions})
    assert [clip["score"] for clip in clips] == pytest.approx(100 * expected, abs=0.01)
    views = dict(data["views"])
    assert len(views) == 3
    assert min(clips, key=lambda clip: clip["score"])["id"] in views
    assert all("".join(view["words"]) == captions[video] for video, view in views.items())


def test_sort_search_and_pick_a_word(page, report, trained):
    page.goto(report.as_uri())
    assert (
        f"{trained.test.scores['CIDEr']:.1f}" in page.locator("#scores tr", has_text="CIDEr").text_content()
    )
    assert (
        page.locator(".panels img").evaluate_all("all => all.map(chart => chart.naturalWidth > 0)")
        == [True] * 2
    )
    given = list(map(float, texts(page, ".score")))
    assert len(set(given)) > 1
    for order in ("worst", "best"):
        page.select_option("#order", order)
        assert list(map(float, texts(page, ".score"))) == sorted(given, reverse=order == "best")
    page.check("#pictured")
    assert page.locator("summary img").count() == page.locator("summary").count() == 3

    video, view = data_of(report)["views"][0]
    page.fill("#search", video.upper())
    page.click("summary")
    page.locator(".words button").last.click()
    assert texts(page, "[aria-pressed=true]") == [view["words"][-1].strip()]
    shown = [int(text[:-1]) / 100 for text in texts(page, "figure .bar:has-text('tracks') span:last-child")]
    assert shown == pytest.approx(view["onFrames"]["tracks"][-1], abs=0.006)
    page.get_by_label("moving regions").check()
    assert page.locator(".region").count() == 3 * 9
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_a_box_is_drawn_on_its_pixels(page, tmp_path, rotation):
    """The box is found in the reader's frame, as a detector's is, and checked in a screenshot."""
    pixels = np.zeros((48, 96, 3), np.uint8)
    pixels[4:20, 60:88] = 255
    turned = write_video(
        tmp_path / "a.mp4", [pixels], prepare=lambda track: track.set_display_rotation(rotation)
    )
    ((frame, _),) = Video(turned).frames_at([0])
    assert frame.size == ((48, 96) if rotation % 180 else (96, 48))

    def white_box(image):
        return np.array(image.convert("L").point(lambda grey: 255 * (grey > 200)).getbbox())

    features = video_of(random_streams(1, frames=1, regions=1))
    features["regions"].boxes[:] = white_box(frame) / (frame.size * 2)
    view = clip_view(tiny_model(), features, [5], Video(turned))
    page.set_content("<body style='margin: 0; background: black'><lfan-viewer></lfan-viewer>")
    page.add_script_tag(path=ASSETS / "viewer.js")
    page.locator("lfan-viewer").evaluate("(viewer, view) => { viewer.dataset.view = view }", json.dumps(view))
    box = page.locator(".track").bounding_box()
    page.locator(".track").evaluate("box => box.remove()")
    for selector in (".words", ".switches", "figcaption"):
        page.locator(selector).evaluate("controls => { controls.style.visibility = 'hidden' }")
    drawn = [box["x"], box["y"], box["x"] + box["width"], box["y"] + box["height"]]
    assert drawn == pytest.approx(white_box(Image.open(io.BytesIO(page.screenshot()))), abs=3)


def test_a_run_whose_videos_are_gone_shows_its_text_and_its_weights(cli, trained, drawn, tmp_path):
    run = shutil.copytree(trained.run, tmp_path / "run")
    (run / "config.yaml").write_text((run / "config.yaml").read_text().replace("videos: /", "videos: /gone/"))
    assert cli("report", run).out == f"{run / 'report.html'}\n"
    views = dict(data_of(run / "report.html")["views"]).values()
    assert [view["frames"][0].get("picture") for view in views if view["onFrames"]] == [None] * 5

    (tmp_path / "videos").mkdir()
    shutil.copy(drawn / "test0001.mp4", tmp_path / "videos")
    (tmp_path / "videos/test0002.mp4").write_text("junk")
    assert "no pictures: 'test0002'" in cli("report", run, "--videos", tmp_path / "videos").err
    views = data_of(run / "report.html")["views"]
    assert [video for video, view in views if "picture" in view["frames"][0]] == ["test0001"]


def test_a_sweep_compares_two_variants_and_markup_stays_text(page, drawn, experiment, trained, tmp_path):
    rows = [json.loads(line) for line in (drawn / "captions.jsonl").read_text().splitlines()]
    rows = [row | {"captions": [MARKUP]} if row["split"] == "train" else row for row in rows]
    rows[-1] |= {"video_id": "=<script>-->", "captions": [MARKUP]}
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "ids.txt").write_text("=<script>--> test0004\n")
    variants = {"=plain $x$": {"search.max_tokens": 1}, MARKUP: {"search.max_tokens": 3}}
    file = write_yaml(
        tmp_path / "sweep.yaml",
        {"base": str(experiment), "seeds": [0, 1], "variants": variants, "baseline": "=plain $x$"},
    )
    settings = [f"data.annotations={tmp_path / 'rows.jsonl'}", f"data.id_map={tmp_path / 'ids.txt'}"]
    result = lfan.sweep(
        file, [*settings, "text.verbatim=true", "training.epochs=1"], out=tmp_path / "out", meteor=False
    )

    page.goto(lfan.report(result.folder).as_uri())
    assert texts(page, ".variants td") == [cell for line in result.table.cells()[1:] for cell in line]
    assert (
        page.locator(".panels img").evaluate_all("all => all.map(chart => chart.naturalWidth > 0)")
        == [True] * 2
    )
    page.fill("#search", "<script>-->")
    page.click("summary")
    page.wait_for_selector("li")
    assert (texts(page, "summary .id"), texts(page, "li")) == (["=<script>-->"], [MARKUP])
    header = json.loads((result.folder / "sweep.json").read_text())
    firsts = {run["variant"]: result.folder / run["run"] for run in header["runs"] if run["seed"] == 0}
    saved = [
        json.loads((firsts[name] / "predictions/test.json").read_text())[-1]["caption"] for name in variants
    ]
    assert texts(page, ".caption") == saved
    page.locator(".side-picker").first.select_option(label=f"{MARKUP}, seed 0")
    assert texts(page, ".caption") == [saved[1]] * 2

    (result.folder / "table.json").unlink()
    with pytest.raises(lfan.LfanError, match="lfan sweep` again"):
        lfan.report(result.folder)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(["--split", "train"], "validation or test"), (["search.beam=1"], "search.beam was fixed")],
)
def test_a_mistake_gives_one_message(cli, trained, arguments, message):
    result = cli("report", trained.run, *arguments)
    assert (result.code, result.out) == (1, "")
    assert message in result.err
