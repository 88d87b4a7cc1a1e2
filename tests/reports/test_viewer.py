"""What the viewer shows of words and boxes."""

import io
import json

import numpy as np
import pytest
import torch
from matplotlib.cbook import get_sample_data
from PIL import Image
from torchvision.ops import box_iou

from lfan.features.featurizer import Featurizer
from lfan.features.recipe import Recipe
from lfan.reports import ASSETS
from lfan.reports.view import clip_view
from lfan.text.splitting import Splitter
from lfan.text.vocabulary import Vocabulary
from lfan.video.reader import Video
from tests.builders import random_streams, require_hub_model, tiny_model, video_of, write_video

DETR = "facebook/detr-resnet-50"


def show(page, view):
    page.set_content("<lfan-viewer></lfan-viewer>")
    page.add_script_tag(path=ASSETS / "viewer.js")
    page.locator("lfan-viewer").evaluate("(viewer, view) => { viewer.dataset.view = view }", json.dumps(view))


def pixels_in(page, place):
    return np.asarray(Image.open(io.BytesIO(page.screenshot(clip=place))).convert("RGB"), int)


@pytest.mark.parametrize(
    ("splitter", "tokens", "buttons"),
    [
        ({"tokens": "wordpiece"}, ["a", "skate", "##board"], ["a", "skate", "board"]),
        ({"tokens": "written", "capital": True, "ending": "."}, ["hi", "##,", "you"], ["Hi", ",", "you."]),
        ({"tokens": "written", "ending": "。"}, ["##猫", "##跑"], ["猫", "跑。"]),
        ({"tokens": "character"}, ["a", " ", "b"], ["a", "b"]),
    ],
)
def test_the_buttons_spell_the_caption(page, splitter, tokens, buttons):
    model = tiny_model()
    model.vocabulary = Vocabulary(tokens, Splitter(**splitter))
    view = clip_view(model, video_of(random_streams(1)), range(4, 4 + len(tokens)), None)
    show(page, view)
    assert page.locator(".words button:visible").all_text_contents() == buttons
    page.locator(".words button").last.click()
    shown = page.locator("figure .bar:has-text('tracks') span:last-child").all_text_contents()
    assert [int(text[:-1]) / 100 for text in shown] == pytest.approx(
        view["onFrames"]["tracks"][-1], abs=0.006
    )


def test_nothing_covers_a_small_object(page, tmp_path):
    video = Video(write_video(tmp_path / "a.mp4", [np.zeros((48, 96, 3), np.uint8)]))
    features = video_of(random_streams(1, frames=1, regions=1))
    features["regions"].boxes[:] = [0.5, 0.5, 0.54, 0.58]
    show(page, clip_view(tiny_model(), features, [5], video))
    box = page.locator(".track").bounding_box()
    inside = {"x": box["x"] + 1, "y": box["y"] + 1, "width": box["width"] - 2, "height": box["height"] - 2}
    assert pixels_in(page, inside).max() < 20
    assert "%" in page.locator("figcaption").inner_text()


def test_a_real_detectors_box_lies_on_its_object_in_a_rotated_video(page, tmp_path):
    require_hub_model(DETR)
    upright, portrait = Image.new("RGB", (240, 400), "white"), (10, 20, 160, 196)
    with get_sample_data("grace_hopper.jpg") as file:
        upright.paste(Image.open(file).resize((150, 176)), portrait)
    regions = {"type": "detr", "model": DETR, "regions": 3, "short_side": 240}
    featurizer = Featurizer(
        Recipe.parse({"frames": 1, "streams": {"regions": regions}}, "test"), torch.device("cpu")
    )
    for turns in (1, 2, 3):
        stored = np.ascontiguousarray(np.rot90(np.asarray(upright), -turns))  # as a phone's sensor saw it
        file = tmp_path / f"{turns}.mp4"
        write_video(file, [stored], prepare=lambda track, turns=turns: track.set_display_rotation(90 * turns))
        found = featurizer(Video(file), ["regions"])["regions"]
        features = video_of(random_streams(1, frames=1, regions=3))
        features["regions"].boxes[:] = found.boxes
        show(page, clip_view(tiny_model(), features, [5], Video(file)))

        picture = page.locator("img").bounding_box()
        scale = picture["width"] / upright.width
        drawn = [
            [x := box["x"] - picture["x"], y := box["y"] - picture["y"], x + box["width"], y + box["height"]]
            for box in (each.bounding_box() for each in page.locator(".track").all())
        ]
        assert box_iou(torch.tensor(drawn) / scale, torch.tensor([portrait])).max() > 0.75
        page.locator(".track").evaluate_all("boxes => boxes.forEach(box => box.remove())")
        shown = pixels_in(page, picture)
        assert np.abs(shown - np.asarray(upright.resize(shown.shape[1::-1]))).mean() < 8
        page.goto("about:blank")
