"""Damage costs a clip only if it reaches the clip's samples."""

import numpy as np
import pytest

import lfan
from lfan.features.pipeline import fill_store
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.video.excerpts import VideoPart
from lfan.video.reader import Video, VideoError
from tests.builders import write_video
from tests.inference.scenes import numbered_scenes
from tests.video.files import packet_places, sampled, wreck


@pytest.fixture
def clip(tmp_path):
    """Three seconds, with a keyframe at the start of each."""
    options = {"g": "10", "sc_threshold": "0", "bf": "0"}
    return write_video(tmp_path / "clip.mp4", numbered_scenes(30), options=options)


@pytest.mark.parametrize("lost", [1, 9, 13, 15, 25])
def test_one_damaged_frame_is_read_with_one_warning(clip, caplog, lost):
    video = Video(wreck(clip, [lost]))
    assert sampled(video, 3) == sampled(video, 3) == pytest.approx([5, 15, 25], abs=1)
    # Older torchvision switches FFmpeg's own log on.
    (warning,) = [record.getMessage() for record in caplog.records if record.name.startswith("lfan")]
    assert f"clip.mp4: 1 of its frames cannot be decoded, the first at {lost / 10} s" in warning
    assert lfan.inspect(clip)["problems"] == [warning]


def test_damage_that_no_sample_needs_is_left_for_inspect_to_find(clip):
    video = Video(wreck(clip, [29]))
    assert (sampled(video, 3), video.warnings) == ([5, 15, 25], ())
    assert "the first at 2.9 s" in lfan.inspect(clip)["problems"][0]


def test_a_lost_first_keyframe_does_not_shift_the_later_frames(clip):
    video = Video(wreck(clip, [0]))
    assert sampled(video, 1) == [15]
    with pytest.raises(VideoError, match=r"damaged at 0\.8 s"):
        sampled(video, 2)


@pytest.mark.parametrize("lost", [[10], range(11, 20), range(5, 25)])
def test_a_sample_in_a_lost_stretch_is_refused(clip, lost):
    with pytest.raises(VideoError, match=r"clip\.mp4: it is damaged at"):
        sampled(wreck(clip, lost), 6)


def test_a_lost_stretch_costs_only_the_parts_and_cues_in_it(clip, tmp_path, jolted, monkeypatch, caplog):
    wreck(clip, range(10, 20))
    recipe = Recipe.parse({"frames": 4, "streams": {"motion": "difference"}}, "test")
    parts = {str(at): VideoPart(clip, at, at + 1) for at in range(3)}
    report = fill_store(Store(tmp_path / "store"), recipe, parts, "cpu")
    assert (report.extracted, list(report.failed)) == (["0", "2"], ["1"])

    captioner = lfan.Captioner.from_pretrained(jolted)
    with pytest.raises(VideoError, match="damaged"):  # it is one shot
        captioner.segments(clip)
    monkeypatch.setattr("lfan.inference.captioner.find_spans", lambda *_: [(0, 1), (1, 2), (2, 3)])
    assert [(cue.start, cue.end) for cue in captioner.segments(clip)] == [(0, 1), (2, 3)]
    assert "No caption from 1.0 to 2.0 s" in caplog.text


@pytest.mark.parametrize(
    ("name", "frames_kept"), [("a.mp4", 30), ("a.mkv", 30), ("a.avi", 30), ("a.mp4", 58), ("a.avi", 58)]
)
def test_a_file_cut_short_is_refused(tmp_path, name, frames_kept):
    noise = list(np.random.default_rng(0).integers(256, size=(60, 48, 64, 3), dtype=np.uint8))
    path = write_video(tmp_path / name, noise, **({"movflags": "faststart"} if name == "a.mp4" else {}))
    position, size = packet_places(path)[frames_kept]
    path.write_bytes(path.read_bytes()[: position + size // 2])
    with pytest.raises(VideoError, match=f"{name}: it is cut short"):
        sampled(path, 4)
