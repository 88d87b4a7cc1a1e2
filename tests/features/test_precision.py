"""A store holds one precision, the one that ran. Other machines are simulated."""

import json

import h5py
import pytest
import torch

import lfan
from lfan.features.extractors import int8
from lfan.features.extractors.int8 import has_int8
from lfan.features.featurizer import Featurizer
from lfan.features.pipeline import fill_store
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.runtime import devices
from lfan.runtime.errors import LfanError
from tests.features.test_hub import write_siglip

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return str(write_siglip(tmp_path_factory.mktemp("siglip")))


@pytest.fixture(params=["int8", "bfloat16"])
def reduced(request):
    if request.param == "int8" and not has_int8(CPU):
        pytest.skip("needs an x86 CPU")
    return request.param


@pytest.fixture
def recipe(model, reduced):
    stream = {"type": "siglip", "model": model, "int8": reduced == "int8"}
    return {"frames": 1, "mixed_precision": reduced == "bfloat16", "streams": {"look": stream}}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def extract(recipe, clip, store, monkeypatch):
    """Add the one clip under a new id, on a machine that has the reduced precision or not."""

    def run(name, has_it, out=store, **options):
        monkeypatch.setattr(int8, "has_int8", lambda _: has_it)
        monkeypatch.setattr(devices, "has_bfloat16", lambda _: has_it)
        fill_store(Store(out), Recipe.parse(recipe, "test"), {name: clip}, "cpu", **options)
        with h5py.File(max(out.glob("look/*.h5"))) as shard:
            return shard["values"][:].tolist()

    return run


def shown(store):
    return lfan.inspect(store)["streams"]["look"]["precision"]


def test_the_precision_that_ran_is_recorded(extract, recipe, reduced, tmp_path):
    values = []
    for has_it, expected in {True: reduced, False: "float32"}.items():
        values.append(extract("a", has_it, tmp_path / expected))
        assert shown(tmp_path / expected) == expected
        featurizer = Featurizer(Recipe.parse(recipe, "test"), CPU)
        featurizer.load(["look"])
        assert featurizer.precisions() == {"look": expected}
    assert values[0] != values[1]


def test_a_store_that_began_in_float32_goes_on_in_it(extract, store):
    assert extract("a", has_it=False) == extract("b", has_it=True)
    assert shown(store) == "float32"


def test_a_machine_without_the_stores_precision_reads_it_but_adds_nothing(extract, store, reduced):
    assert extract("a", has_it=True) == extract("a", has_it=False)
    with pytest.raises(LfanError, match=f"computed in {reduced}, and this device gives float32"):
        extract("b", has_it=False)
    assert lfan.inspect(store)["videos"] == 1


def test_a_second_store_can_be_made_like_the_first(extract, store, tmp_path):
    assert extract("a", has_it=False) == extract("b", True, tmp_path / "second", like=Store(store))


def test_a_store_of_format_1_takes_more_and_says_what_is_unknown(extract, store, reduced, caplog):
    extract("a", has_it=True)
    (store / "look/precision.json").unlink()
    (store / "store.json").write_text('{"format_version": 1}')
    assert shown(store) == "unknown"
    extract("b", has_it=True)
    assert shown(store) == f"{reduced} and unknown"
    assert "did not record its precision" in caplog.text
    assert json.loads((store / "store.json").read_text()) == {"format_version": 2}
