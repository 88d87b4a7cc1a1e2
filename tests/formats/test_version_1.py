"""What the first release wrote must open in every later one. `v1.zip` is never regenerated.

It holds ten drawn `clips`; their `store`, from frame differences and a backbone with random weights; a
finished ST2 `run` on the differences; an LFAN `model` folder in float16, pruned so that it compresses; and
`recorded.json`, with what that release read and captioned from them.
"""

from pathlib import Path

import numpy as np
import pytest
import yaml

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.features.store.folder import Store, StoreReader
from tests.builders import write_yaml
from tests.formats.archives import read, unpack

MOVED = ["data.store=store"]


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    unpack("v1.zip", tmp_path, monkeypatch)


def stored_videos():
    store = Store(Path("store"))
    reader = StoreReader(store, store.streams())
    return {video_id: reader.read(video_id) for video_id in reader.fingerprints()}


def test_the_store_gives_the_recorded_features():
    sums = {
        video_id: {
            f"{stream}/{name}": pytest.approx(np.abs(array.astype(float)).sum(), abs=1e-3)
            for stream, features in streams.items()
            for name, array in features.arrays().items()
        }
        for video_id, streams in stored_videos().items()
    }
    assert sums == read("recorded.json")["sums"]


def test_the_store_knows_its_videos_and_recipe_and_takes_more():
    recipe = write_yaml(Path("recipe.yaml"), read("model/model.json")["recipe"])
    Path("clips/new.mp4").write_bytes(Path("clips/test0000.mp4").read_bytes())
    report = lfan.extract("clips", recipe, "store", device="cpu")
    assert (len(report.present), report.extracted) == (10, ["new"])
    assert len(stored_videos()) == 11


@pytest.mark.parametrize("split", ["validation", "test"])
def test_the_run_evaluates_to_its_own_captions_and_scores(split):
    result = lfan.evaluate("run", split, [*MOVED, "data.videos=null"], meteor=False)
    assert result.captions == {
        row["video_id"]: row["caption"] for row in read(f"run/predictions/{split}.json")
    }
    saved = read("run/metrics.json")[split]
    assert {metric: result.scores[metric] for metric in saved} == pytest.approx(saved)


def test_the_run_captions_raw_video_as_recorded():
    captioner = lfan.Captioner.from_pretrained("run", device="cpu")
    for video_id, (caption, score) in read("recorded.json")["run"].items():
        best = captioner.alternatives(f"clips/{video_id}.mp4")[0]
        # FFmpeg's releases round colours differently.
        assert (best.caption, best.score) == (caption, pytest.approx(score, abs=0.05))


def test_the_model_folder_captions_stored_features_as_recorded():
    model, videos = Checkpoint.read(Path("model")), stored_videos()
    for video_id, (caption, score) in read("recorded.json")["model"].items():
        best = model.network().rank([videos[video_id]], model.description.search)[0][0]
        assert (best.text, best.score) == (caption, pytest.approx(score, abs=1e-3))


def test_the_run_resumes():
    """With an epoch more in its config, the run is as a kill would have left it."""
    config, before = yaml.safe_load(Path("run/config.yaml").read_text()), read("run/history.json")
    config["training"]["epochs"] += 1
    lfan.train(write_yaml(Path("run/config.yaml"), config), MOVED, out="run", meteor=False)
    *kept, added = read("run/history.json")
    assert kept == before
    assert added["loss"] < before[0]["loss"] / 2


@pytest.mark.parametrize(
    ("kind", "key", "value"), [("store", "videos", 10), ("run", "epochs", 20), ("model", "words", 17)]
)
def test_inspect_finds_no_problem(kind, key, value):
    report = lfan.inspect(kind)
    assert (report["kind"], report[key], report["problems"]) == (kind, value, [])
