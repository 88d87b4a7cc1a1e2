"""Stores that are damaged."""

import shutil

import h5py
import numpy as np
import pytest

import lfan
from lfan.features.pipeline import open_reader
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.features.store.shards import Entry
from lfan.features.store.source import Source
from lfan.runtime.errors import LfanError
from lfan.structures import Features
from tests.damage import JSON_PIECES, damaged_copies, fuzz

RECIPE = Recipe.parse({"frames": 2, "streams": {"regions": "detr"}}, "test")
FEATURES = Features(np.ones((2, 3, 5), np.float16), np.ones((2, 3, 4), np.float32), np.ones((2, 3), bool))
ENTRIES = [
    Entry(name, Source(f"/{name}.mp4", "f" * 64, 1, 2), (0, 1), np.arange(2), FEATURES) for name in "ab"
]


@pytest.fixture
def store(tmp_path):
    store = Store(tmp_path / "store")
    store.claim("regions", RECIPE.of_stream("regions").plain())
    store.add("regions", ENTRIES)
    return store.path


@pytest.fixture
def shard(store):
    return next(store.glob("regions/*.h5"))


def read_all(store):
    reader = open_reader(Store(store), RECIPE)
    return {video_id: reader.read(video_id)["regions"] for video_id in reader.fingerprints()}


def test_a_fuzzed_shard_gives_features_or_a_message(store, shard):
    def read():
        assert all(found.values.ndim == 3 for found in read_all(store).values())

    fuzz(shard, damaged_copies(shard.read_bytes(), 300), read)


def test_a_zeroed_disk_block_of_text_is_refused_before_hdf5_can_loop_on_it(store, shard):
    content = shard.read_bytes()
    first_object = content.index(b"GCOL") + 16
    shard.write_bytes(content[:first_object] + bytes(512) + content[first_object + 512 :])
    with pytest.raises(LfanError, match="its text is damaged"):
        read_all(store)


@pytest.mark.parametrize("name", ["store.json", "regions/recipe.json"])
def test_fuzzed_headers_give_features_or_a_message(store, name):
    fuzz(store / name, damaged_copies((store / name).read_bytes(), 200, JSON_PIECES), lambda: read_all(store))


@pytest.mark.parametrize("offsets", [[0, 2], [0, 0, 4], [0, 5, 4], [0, 2, 9]])
def test_a_shard_whose_offsets_are_damaged_is_refused(store, shard, offsets):
    with h5py.File(shard, "r+") as file:
        del file["offsets"]
        file["offsets"] = offsets
    with pytest.raises(LfanError, match=shard.name):
        read_all(store)


@pytest.mark.parametrize("content", [None, "null", "[]"])
def test_features_without_their_recipe_are_not_taken_for_any_recipes(store, content):
    recipe = store / "regions/recipe.json"
    recipe.write_text(content) if content else recipe.unlink()
    with pytest.raises(LfanError, match=r"recipe\.json is missing or is no recipe"):
        read_all(store)


@pytest.mark.parametrize("name", ["values", "boxes"])
@pytest.mark.parametrize("junk", [np.nan, -np.nan, np.inf, -np.inf])
def test_a_row_that_is_not_finite_is_named(store, shard, name, junk):
    with h5py.File(shard, "r+") as file:
        file[name][0], file[name][3, 1, 1] = -np.finfo(np.float16).max, junk
    with pytest.raises(LfanError, match=rf"regions features of 'b' are not finite.*{shard.name}"):
        read_all(store)


def test_training_names_a_validation_video_that_is_not_finite(experiment, trained, tmp_path):
    shutil.copytree(experiment.parent / "store", tmp_path / "store")
    location = Store(tmp_path / "store").entries("motion")["validation0002"][0]
    with h5py.File(location.shard, "r+") as file:
        file["values"][location.rows.start] = np.nan
    with pytest.raises(LfanError, match="motion features of 'validation0002'"):
        lfan.train(experiment, [f"data.store={tmp_path / 'store'}"], out=tmp_path / "run", meteor=False)


def test_what_a_killed_writer_left_is_ignored_and_then_removed(store, shard):
    leftover = shard.with_name(".00000002-0.h5.0.partial")
    leftover.write_bytes(shard.read_bytes()[:100])
    assert list(read_all(store)) == ["a", "b"]
    Store(store).add("regions", ENTRIES)
    assert not leftover.exists()
