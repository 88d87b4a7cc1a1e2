"""A store tells videos and weights apart by their content."""

import errno
import hashlib
import shutil
import tempfile
import unicodedata

import h5py
import numpy as np
import pytest
import timm
import torch
from huggingface_hub import constants
from safetensors.torch import save_file

import lfan
from lfan.features.digests import weights_digests
from lfan.features.extractors.i3d import KINETICS_WEIGHTS
from lfan.features.featurizer import Featurizer
from lfan.features.pipeline import fill_store, open_reader
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.pretrained.weights import local_file
from lfan.runtime.errors import LfanError
from tests.builders import numbered_frames, write_video


def recipe_of(**streams):
    return Recipe.parse({"frames": 2, "streams": streams}, "test")


MOTION = recipe_of(motion="difference")


@pytest.fixture
def rising(tmp_path):
    return write_video(tmp_path / "rising/1.mp4", numbered_frames(20))


@pytest.fixture
def falling(tmp_path):
    return write_video(tmp_path / "falling/1.mp4", numbered_frames(20)[::-1])


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


def fill(store, videos, recipe=MOTION):
    return fill_store(Store(store), recipe, videos, "cpu")


def direction(store, fingerprints=None, video_id="1"):
    return np.sign(open_reader(Store(store), MOTION, fingerprints).read(video_id)["motion"].values.mean())


def make_read_only(monkeypatch):
    """Permission bits don't bind root, which CI may be."""

    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)
    monkeypatch.setattr(Store, "_lock", refuse)


def test_two_data_sets_with_the_same_ids_keep_their_own_features(store, rising, falling):
    first, second = fill(store, {"1": rising}), fill(store, {"1": falling})
    shards = set(store.glob("*/*.h5"))
    again = fill(store, {"1": rising})
    assert (again.present, again.fingerprints, set(store.glob("*/*.h5"))) == (
        ["1"],
        first.fingerprints,
        shards,
    )
    assert [direction(store, each) for each in (first.fingerprints, second.fingerprints)] == [1, -1]
    reader = open_reader(Store(store), MOTION, {"1": "of a third file"})
    assert reader.fingerprints() == {}
    assert [source.path for source in reader.sources("1")] == [str(rising), str(falling)]


def test_nothing_picks_between_different_files_of_one_id(store, rising, falling, tmp_path):
    for video in (rising, falling):
        fill(store, {"1": video, "2": rising})
    assert direction(store, video_id="2") == 1
    (labels := tmp_path / "labels.csv").write_text("id,caption,gloss\n1,up,UP\n2,up,UP\n")
    for read in (lambda: direction(store), lambda: lfan.density(store, labels=labels)):
        with pytest.raises(LfanError, match=r"several files for '1': .*rising.*falling"):
            read()
    (problem,) = lfan.inspect(store)["problems"]
    assert "Different files have the ids '1'." in problem


def test_only_complete_entries_have_sources(store, rising, falling):
    both = recipe_of(motion="difference", coarse={"type": "difference", "size": 2})
    fill(store, {"1": rising}, both)
    fill(store, {"1": falling})
    assert [source.path for source in open_reader(Store(store), both).sources("1")] == [str(rising)]


def test_a_restored_file_is_the_newest_again_without_extraction(store, rising, falling):
    contents, reports = [rising.read_bytes(), falling.read_bytes()], []
    for content in [*contents, contents[0], contents[0]]:
        rising.write_bytes(content)
        reports.append((fill(store, {"1": rising}).extracted, direction(store)))
    assert reports == [(["1"], 1), (["1"], -1), ([], 1), ([], 1)]
    assert len(list(store.glob("*/*.h5"))) == 3
    assert lfan.inspect(store)["problems"] == []


def test_an_id_stored_as_macos_spells_it_is_found(store, rising):
    composed, decomposed = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
    fill(store, {composed: rising})
    with h5py.File(next(store.glob("*/*.h5")), "r+") as shard:
        shard["ids"][0] = decomposed
    assert fill(store, {composed: rising}).present == [composed]
    assert [direction(store, video_id=name) for name in (composed, decomposed)] == [1, 1]


def test_a_read_only_store_works_if_complete_and_is_otherwise_refused_first(
    store, rising, falling, monkeypatch
):
    fill(store, {"1": rising})
    make_read_only(monkeypatch)
    monkeypatch.delattr(Featurizer, "load")
    assert fill(store, {"1": rising}).present == ["1"]
    for folder in (store, store.parent / "new/store"):
        with pytest.raises(LfanError, match=r"cannot be written to \(Read-only file system\)"):
            fill(folder, {"2": falling})


def test_weights_replaced_at_the_same_path_are_noticed(tmp_path, store, rising, falling, caplog):
    weights = tmp_path / "weights.safetensors"
    recipe = recipe_of(look={"type": "timm", "model": "test_resnet", "weights": str(weights), "size": 32})
    save_file(timm.create_model("test_resnet").state_dict(), weights)
    original = weights.read_bytes()
    fill(store, {"1": rising}, recipe)
    assert Store(store).weights("look") == hashlib.sha256(original).hexdigest()

    save_file(timm.create_model("test_resnet").state_dict(), weights)
    assert fill(store, {"1": rising}, recipe).present == ["1"]
    assert "extracted with other weights" in caplog.text
    with pytest.raises(LfanError, match=r"look holds features from other weights.*Restore the old weights"):
        fill(store, {"2": falling}, recipe)
    assert list(Store(store).entries("look")) == ["1"]

    weights.write_bytes(original)
    (store / "look/weights.json").unlink()  # as in a store from before the record
    assert fill(store, {"2": falling}, recipe).extracted == ["2"]
    assert Store(store).weights("look") == hashlib.sha256(original).hexdigest()


def test_a_hub_model_has_the_digest_of_its_weights_whatever_the_commit(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))

    def publish(model, commit, content):
        repo = tmp_path / f"models--{model.replace('/', '--')}"
        blob, snapshot = repo / "blobs" / hashlib.sha256(content).hexdigest(), repo / "snapshots" / commit
        for folder in (blob.parent, snapshot, repo / "refs"):
            folder.mkdir(parents=True, exist_ok=True)
        blob.write_bytes(content)
        (snapshot / "model.safetensors").symlink_to(f"../../blobs/{blob.name}")
        (snapshot / "config.json").write_text("{}")
        (repo / "refs/main").write_text(commit)
        return snapshot

    recipe = recipe_of(
        hub={"type": "transformers", "model": "some/model"},
        timm={"type": "timm", "model": "resnet18.a1_in1k"},
        random={"type": "transformers", "model": "some/model", "weights": "random"},
        motion="difference",
    )
    assert weights_digests(recipe) == {}
    for commit, content in {"a" * 40: b"old", "b" * 40: b"old", "c" * 40: b"new"}.items():
        snapshot = publish("some/model", commit, content)
        publish("timm/resnet18.a1_in1k", commit, content)
        assert weights_digests(recipe) == dict.fromkeys(["hub", "timm"], hashlib.sha256(content).hexdigest())
    copy = recipe_of(hub={"type": "transformers", "model": str(shutil.copytree(snapshot, tmp_path / "copy"))})
    assert weights_digests(copy)["hub"] == weights_digests(recipe)["hub"]


def test_published_weights_have_a_digest_once_downloaded(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.hub, "get_dir", lambda: str(tmp_path))
    recipe = recipe_of(motion="i3d", regions="faster_rcnn", others="detectron2")
    assert weights_digests(recipe) == {}
    local_file(KINETICS_WEIGHTS).parent.mkdir()
    local_file(KINETICS_WEIGHTS).write_bytes(b"weights")
    assert weights_digests(recipe) == {"motion": hashlib.sha256(b"weights").hexdigest()}
