"""Constructed pictures that show nothing, and others that show little."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

import lfan
from lfan.video.blank import is_flat, showing_part
from lfan.video.reader import Video
from tests.builders import write_video

BLACK, WHITE, BLUE, GREY = (0, 0, 0), (255, 255, 255), (20, 40, 200), (128, 128, 128)


def picture(colour=BLACK, draw=None, grain=0, seed=0):
    image = Image.new("RGB", (320, 240), colour)
    if draw:
        draw(ImageDraw.Draw(image))
    noise = np.random.default_rng(seed).normal(0, grain, (240, 320, 1))
    return (np.asarray(image) + noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("colour", [BLACK, WHITE, BLUE, GREY, (16, 16, 16)])
@pytest.mark.parametrize(("grain", "crf"), [(0, 35), (4, 23), (12, 18), (12, 30)])
@pytest.mark.parametrize("shown", [np.s_[:], np.s_[30:210], np.s_[:, 109:211]], ids=["full", "wide", "tall"])
def test_a_flat_colour_is_blank_with_grain_compression_and_bars(tmp_path, colour, grain, crf, shown):
    frames = [picture() for _ in range(3)]
    for seed, frame in enumerate(frames):
        frame[shown] = picture(colour, grain=grain, seed=seed)[shown]
    assert showing_part(Video(write_video(tmp_path / "a.mp4", frames, options={"crf": str(crf)}))) is None


LITTLE = {
    "a small ball": (WHITE, lambda it: it.ellipse((50, 50, 54, 54), "red")),
    "a ball in a corner": (BLACK, lambda it: it.ellipse((0, 0, 4, 4), "white")),
    "a thin line": (WHITE, lambda it: it.line((40, 200, 160, 40), "grey")),
    "a line across": (BLACK, lambda it: it.line((0, 120, 320, 120), "white")),
    "a square in the middle": (BLACK, lambda it: it.rectangle((100, 60, 220, 180), "white")),
    "a title": (BLUE, lambda it: it.text((140, 115), "The end", "white")),
    "a dark scene": (BLACK, lambda it: it.ellipse((100, 60, 180, 240), (10, 10, 12))),
    "a horizon": (BLACK, lambda it: it.rectangle((0, 0, 320, 150), BLUE)),
    "a colour of equal brightness": (GREY, lambda it: it.ellipse((50, 50, 90, 90), (200, 100, 90))),
}


@pytest.mark.parametrize("grain", [0, 4])
@pytest.mark.parametrize("name", LITTLE)
def test_a_picture_that_shows_little_is_not_blank(name, grain):
    assert not is_flat(Image.fromarray(picture(*LITTLE[name], grain)))


def test_words_in_a_bar_are_something():
    frame = picture(BLACK, lambda it: it.text((140, 220), "Hello", "white"))
    frame[30:210] = BLUE
    assert not is_flat(Image.fromarray(frame))


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (200, 3), (1920, 1080)])
def test_any_size_can_be_blank(size):
    assert is_flat(Image.new("RGB", size, BLUE))


def test_one_frame_among_blank_ones_is_found(tmp_path):
    frames = [picture()] * 100
    frames[71] = picture(*LITTLE["a square in the middle"])
    part = showing_part(Video(write_video(tmp_path / "a.mp4", frames, fps=50)))
    assert [is_flat(frame) for frame, _ in part.frames_at(part.instants(8))] == [False]


def test_a_blank_video_is_called_so_and_no_model_runs_for_it(trained, tmp_path, monkeypatch):
    captioner = lfan.Captioner.from_pretrained(trained.run)
    monkeypatch.setattr("lfan.features.featurizer.Featurizer.start", lambda *_: pytest.fail("the model ran"))
    black = write_video(tmp_path / "black.mp4", [picture()] * 30)
    for result in captioner.caption_many([black, picture(WHITE, grain=4)]):
        assert result.as_json() == {"caption": "the picture is blank", "keywords": [], "blank": True}
    assert (captioner.caption(black), captioner.segments(black)) == ("the picture is blank", [])


def test_a_scene_that_the_samples_miss_is_what_gets_captioned(jolted):
    captioner, scene = lfan.Captioner.from_pretrained(jolted), picture(*LITTLE["a square in the middle"])
    frames = [scene] * 2 + [picture()] * 98
    assert captioner.alternatives(frames) == captioner.alternatives(scene)
    assert captioner.segments(frames) == [lfan.Segment(0, 4, captioner.caption(scene))]


def test_a_blank_shot_gets_no_cue_although_its_cut_is_found_a_frame_late(trained):
    scene = picture(WHITE, LITTLE["a small ball"][1])
    frames = [picture()] * 51 + [scene] * 150 + [picture()] * 150
    (cue,) = lfan.Captioner.from_pretrained(trained.run).segments(frames)
    assert (cue.start, cue.end) == (2.1, 8.1)
