"""Format version 4 of runs and model folders. `v4.zip` is never regenerated.

It holds thirteen drawn `clips` with `captions.jsonl`; `patches.py`, a plug-in extractor; a `store` of frames,
regions and tokens, the last at their own times; a finished `run`; and `recorded.json`, with what that
captioned. Paths were made relative before it was frozen.
"""

import json
import shutil
from pathlib import Path

import pytest

import lfan
from lfan.features.store.folder import Store, StoreReader
from tests.formats.archives import read, unpack


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    unpack("v4.zip", tmp_path, monkeypatch)
    lfan.load_plugin("patches.py")


def test_the_model_folder_captions_as_recorded():
    captioner = lfan.Captioner.from_pretrained("run/model", device="cpu")
    for name, expected in read("recorded.json").items():
        found = {each.caption: each.score for each in captioner.alternatives(f"clips/{name}")}
        assert found == pytest.approx(expected, abs=1e-3)


def test_the_store_keeps_each_streams_kind_and_frames():
    store = Store(Path("store"))
    streams = StoreReader(store, store.streams()).read("test0000")
    assert {name: (each.kind, each.values.shape) for name, each in streams.items()} == {
        "motion": ("frames", (4, 9)),
        "patches": ("tokens", (2, 4, 3)),
        "regions": ("regions", (4, 7, 7)),
    }


def test_a_rerun_extracts_nothing_and_gives_the_same_scores():
    saved, shards = read("run/metrics.json")["test"], set(Path("store").glob("*/*.h5"))
    result = lfan.train("run/config.yaml", out="run", meteor=False)
    assert {metric: result.test.scores[metric] for metric in saved} == pytest.approx(saved)
    assert set(Path("store").glob("*/*.h5")) == shards


def test_the_report_needs_no_annotations():
    references = read("run/videos.json")["splits"]["test"][0]["captions"]
    Path("captions.jsonl").unlink()
    page = lfan.report("run", pictures=1).read_text(encoding="utf-8")
    assert all(text in page for text in [*references, "On 3 test clips", "data:image/webp"])


def test_the_lone_model_folder_tells_a_leak_under_another_name():
    shutil.move("run/model", "lone")
    shutil.rmtree("run")
    shutil.rmtree("store")
    shutil.copy("clips/train0000.mp4", "clips/renamed.mp4")
    Path("mine.json").write_text(json.dumps({"renamed": ["a shape"], "test0000": ["another shape"]}))
    result = lfan.evaluate("lone", videos="clips", captions="mine.json", meteor=False)
    assert result.scores["leaked_videos"] == 1
