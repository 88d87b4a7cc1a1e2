"""Timed parts of a file, as clips of their own."""

import hashlib
import random
import weakref

import numpy as np
import pytest

from lfan.features.extractors.pixels import FrameDifference
from lfan.features.pipeline import fill_store, fingerprint_videos, open_reader
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.runtime import processes
from lfan.video.excerpts import MAX_OVERLAP, VideoPart, open_clip
from lfan.video.reader import Video
from tests.builders import TINY_RECIPE, frame_number, numbered_frames, write_video

RECIPE = Recipe.parse({"frames": 4, "streams": {"motion": {"type": "difference", "size": 4}}}, "test")


@pytest.fixture
def talk(tmp_path):
    return write_video(tmp_path / "talk.mp4", numbered_frames(30))


@pytest.fixture
def store(tmp_path):
    return Store(tmp_path / "store")


@pytest.fixture
def decoded(monkeypatch):
    """The file of each decoding pass."""
    passes, decode = [], Video._decode
    monkeypatch.setattr(
        Video, "_decode", lambda video, *rest: passes.append(video.path.name) or decode(video, *rest)
    )
    return passes


def test_overlapping_parts_in_any_order_equal_their_spans_cut_out_as_files(tmp_path, store, decoded):
    blocks = np.random.default_rng(0).integers(256, size=(60, 3, 4, 1), dtype=np.uint8)
    frames = list(blocks.repeat(16, axis=1).repeat(16, axis=2).repeat(3, axis=3))
    talk, spans = write_video(tmp_path / "talk.mp4", frames), [(30, 60), (0, 12), (5, 41), (7, 8), (0, 60)]
    videos = {"whole": talk}
    for first, last in spans:
        videos[f"part {first} {last}"] = VideoPart(talk, first / 10, last / 10)
        videos[f"file {first} {last}"] = write_video(tmp_path / f"{first}-{last}.mp4", frames[first:last])
    recipe = Recipe.parse(TINY_RECIPE, "test")
    assert sorted(fill_store(store, recipe, videos, "cpu").extracted) == sorted(videos)
    assert decoded.count("talk.mp4") == 1

    read = open_reader(store, recipe).read
    for stream in recipe.streams:
        parts, files = (
            np.array([read(f"{kind} {first} {last}")[stream].values for first, last in spans], float)
            for kind in ("part", "file")
        )
        noise, difference = abs(parts - files).mean(), abs(parts - np.roll(files, 1, axis=0)).mean()
        assert noise < difference / 10


def test_a_part_keeps_to_its_own_frames_and_can_be_read_again(talk):
    def seen(*span):
        clip = open_clip(VideoPart(talk, *span))
        first, second = (
            [frame_number(frame) for frame, times in clip.frames_at([-1, 0, 0.55, 9]) for _ in times]
            for _ in range(2)
        )
        assert first == second
        return first

    assert [seen(0, 1), seen(1, 1.05), seen(1.05, 3)] == [[0, 0, 5, 9], [10] * 4, [10, 10, 16, 29]]


def test_an_end_a_little_late_is_clamped_and_a_part_outside_fails_alone(talk, store):
    spans = {"late": (1, 3.4), "after": (3.5, 4), "milliseconds": (0, 2500), "reversed": (2, 1)}
    report = fill_store(store, RECIPE, {key: VideoPart(talk, *span) for key, span in spans.items()}, "cpu")
    assert report.extracted == list(report.fingerprints) == ["late"]
    assert "from 3.5 to 4 s lies outside its picture, which runs from 0 to 3 s" in report.failed["after"]
    assert "in seconds" in report.failed["milliseconds"]
    assert "empty" in report.failed["reversed"]
    entry = store.entries("motion")["late"][0].entry("late")
    assert entry.span == pytest.approx((1, 3))
    assert entry.times == pytest.approx([1.25, 1.75, 2.25, 2.75])


def test_a_file_is_hashed_once_and_a_moved_span_is_extracted_again(talk, store, monkeypatch):
    hashed, digest = [], hashlib.file_digest
    monkeypatch.setattr(hashlib, "file_digest", lambda file, kind: hashed.append(1) or digest(file, kind))
    videos = {"a": VideoPart(talk, 0, 1), "b": VideoPart(talk, 1, 2)}
    fingerprints = fingerprint_videos(store, RECIPE, videos)
    assert not store.path.exists()
    assert fill_store(store, RECIPE, videos, "cpu").fingerprints == fingerprints
    report = fill_store(Store(store.path), RECIPE, videos | {"b": VideoPart(talk, 1, 3)}, "cpu")
    assert (report.present, report.extracted, len(hashed)) == (["a"], ["b"], 1)


@pytest.mark.parametrize(("seconds", "passes", "clips_held"), [(0.25, 1, 8), (10, 4, MAX_OVERLAP + 4)])
def test_few_of_hundreds_of_parts_are_in_memory(
    tmp_path, store, decoded, monkeypatch, seconds, passes, clips_held
):
    long = write_video(tmp_path / "long.mp4", numbered_frames(1, 16, 16) * 3000, fps=100)
    alive, peaks, prepare = weakref.WeakValueDictionary(), [], FrameDifference.prepare

    def counting(self, frame):
        alive[len(peaks)] = pixels = prepare(self, frame)
        peaks.append(len(alive))
        return pixels

    monkeypatch.setattr(FrameDifference, "prepare", counting)
    starts = random.Random(0).sample(range(200), 200)
    videos = {str(start): VideoPart(long, start / 10, start / 10 + seconds) for start in starts}
    assert len(fill_store(store, RECIPE, videos, "cpu").extracted) == 200
    assert len(decoded) == passes
    assert max(peaks) <= clips_held * 8  # four instants of two frames each


@pytest.mark.parametrize("divided_by", ["part", "process"])
def test_a_files_parts_stay_together_when_work_is_divided(tmp_path, store, decoded, monkeypatch, divided_by):
    files = [write_video(tmp_path / f"{name}.mp4", numbered_frames(30)) for name in "abde"]
    videos = {f"{file.stem}@{at}": VideoPart(file, at, at + 1) for file in files for at in range(3)}
    shares = []
    for rank in range(2):
        if divided_by == "process":
            monkeypatch.setattr(processes, "own_share", lambda items, rank=rank: items[rank::2])
        part = f"{rank + 1}/2" if divided_by == "part" else "1/1"
        shares.append(fill_store(store, RECIPE, videos, "cpu", part).extracted)
    assert all(shares) and sorted(shares[0] + shares[1]) == list(videos)
    assert sorted(decoded) == [file.name for file in files]
