"""A stream has its own kind and its own times, from the recipe to the report."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import lfan
from lfan.data.clips import Clip, Span
from lfan.data.joined import JoinedReader
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store, StoreReader
from lfan.reports.view import clip_view
from lfan.runtime.errors import LfanError
from lfan.video.reader import Video
from tests.builders import TINY_EXPERIMENT, load_network, numbered_frames, tiny_model_config, write_video
from tests.formats.archives import read

PLUGIN = Path(__file__).with_name("patches.py")
STREAMS = {"patches": {"type": "patches"}, "motion": {"type": "difference", "size": 6}}
RECIPE = {"frames": 5, "streams": STREAMS, "sampling": {"patches": {"frames": 2}}}


@pytest.fixture(autouse=True)
def _plugged_in():
    lfan.load_plugin(PLUGIN)


def train(drawn, out, encoder, recipe=RECIPE):
    experiment = TINY_EXPERIMENT | {
        "data": {"annotations": str(drawn / "captions.jsonl"), "videos": str(drawn)},
        "recipe": recipe,
        "model": tiny_model_config() | {"encoder": encoder},
    }
    return lfan.train(experiment, out=out, meteor=False)


def test_tokens_at_their_own_rate_are_trained_on_captioned_and_reported(drawn, tmp_path):
    result = train(drawn, tmp_path / "run", {"type": "transformer", "width": 12, "heads": 2})
    assert read(result.run / "model/model.json")["streams"] == {
        "patches": {"width": 3, "kind": "tokens"},
        "motion": {"width": 36, "kind": "frames"},
    }
    captioner, network = lfan.Captioner.from_pretrained(result.run, device="cpu"), load_network(result.run)
    reader = StoreReader(Store(result.run / "features"), STREAMS)
    for name, caption in result.test.captions.items():
        raw, features = captioner.alternatives(drawn / f"{name}.mp4"), reader.read(name)
        (stored,) = network.rank([features], captioner._description.search)
        assert raw[0].caption == caption
        assert [each.score for each in raw] == pytest.approx([each.score for each in stored])
    assert captioner.segments(drawn / f"{name}.mp4")

    view = clip_view(network, features, stored[0].tokens, Video(drawn / f"{name}.mp4"))
    assert len(view["frames"]) == len(view["onFrames"]["video"][0]) == 5
    assert "data:image/webp" in lfan.report(result.run, pictures=1).read_text(encoding="utf-8")


def test_each_stream_is_sampled_and_stored_at_its_own_times(tmp_path):
    video, store = write_video(tmp_path / "a.mp4", numbered_frames(20)), tmp_path / "store"
    lfan.extract(video, RECIPE | {"sampling": {"patches": {"fps": 2, "frames": 99}}}, store)
    for name, kind, count in [("patches", b"tokens", 4), ("motion", b"frames", 5)]:
        with h5py.File(next((store / name).glob("*.h5"))) as shard:
            assert shard.attrs["kind"] == kind
            assert shard["times"][:] == pytest.approx((np.arange(count) + 0.5) * 2 / count)
    patches = StoreReader(Store(store), ["patches"]).read("a")["patches"]
    assert (patches.kind, patches.values.shape) == ("tokens", (4, 4, 3))
    assert (patches.values.mean(axis=(1, 2)) * 255 / 8).round().tolist() == [2, 7, 12, 17]

    # To a store, it is the same stream as that of a recipe with those times for all.
    alone = {"fps": 2, "frames": 99, "streams": {"patches": STREAMS["patches"]}}
    assert lfan.extract(video, alone, store).present == ["a"]
    with pytest.raises(LfanError, match="frames was 99 and is now 2"):
        lfan.extract(video, RECIPE, store)


def test_a_recipe_without_sampling_is_written_as_it_always_was():
    recipe = Recipe.parse(RECIPE | {"sampling": {"patches": None}}, "the test")
    assert list(recipe.plain()) == ["frames", "fps", "dtype", "mixed_precision", "streams"]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sampling": {"patchs": {"frames": 2}}}, "names no stream. Did you mean 'patches'"),
        ({"sampling": {"patches": {"fps": 2}}}, "set `frames` too"),
        ({"sampling": {"patches": {}}}, "sampling.patches needs `frames`"),
        ({"streams": {"patches": "undeclared_patches"}}, r"gave \[2, 4, 3\], but its `stream_kind` is"),
    ],
)
def test_mistakes_are_named(changes, message, tmp_path):
    with pytest.raises(LfanError, match=message):
        lfan.extract(write_video(tmp_path / "a.mp4", numbered_frames(5)), RECIPE | changes, tmp_path / "s")


@pytest.mark.parametrize(
    ("encoder", "recipe", "message"),
    [
        ("baseline", RECIPE, "baseline encoder pairs the streams frame by frame"),
        ("side_by_side", RECIPE, "side_by_side encoder pairs the streams frame by frame"),
        ("side_by_side", RECIPE | {"sampling": {}}, "side_by_side encoder does not read tokens"),
    ],
)
def test_an_encoder_that_cannot_read_the_streams_is_named(encoder, recipe, message, drawn, tmp_path):
    with pytest.raises(LfanError, match=message):
        train(drawn, tmp_path / "run", encoder, recipe)


def test_joined_signs_begin_at_the_same_row_of_every_stream(tmp_path):
    for name, frames in [("a", 10), ("b", 30)]:
        write_video(tmp_path / f"clips/{name}.mp4", numbered_frames(frames))
    lfan.extract(tmp_path / "clips", RECIPE | {"fps": 2, "frames": 99}, tmp_path / "store")
    signs = StoreReader(Store(tmp_path / "store"), STREAMS)
    sequence = Clip("ab", "ab", spans=[Span("a", 0, 2, "a"), Span("b", 2, 8, "b")])
    first, second = (signs.read(name)["patches"].values for name in "ab")
    joined = JoinedReader(signs, [sequence]).read("ab")
    assert len(joined["motion"].values) == 8
    np.testing.assert_equal(joined["patches"].values, np.concatenate([first, second.repeat(3, axis=0)]))
