"""A store of format 2, which records precisions. Its bfloat16 was emulated."""

import shutil
from pathlib import Path

import pytest

import lfan
from lfan.features.store.folder import Store, StoreReader
from tests.formats.archives import read, unpack


@pytest.fixture(autouse=True)
def _unpacked(tmp_path, monkeypatch):
    unpack("store-2.zip", tmp_path, monkeypatch)


def test_it_gives_the_recorded_features_and_precisions():
    reader = StoreReader(Store(Path("store")), ["plain", "mixed"])
    for stream, rows in read("recorded.json")["values"].items():
        assert [row for name in "ab" for row in reader.read(name)[stream].values.tolist()] == rows
    precisions = {name: each["precision"] for name, each in lfan.inspect("store")["streams"].items()}
    assert precisions == {"plain": "float32", "mixed": "bfloat16"}


def test_it_knows_its_videos_and_takes_more():
    shutil.copy("clips/a.mp4", "clips/new.mp4")
    report = lfan.extract("clips", read("recorded.json")["recipes"]["plain"], "store", device="cpu")
    assert (report.present, report.extracted) == (["a", "b"], ["new"])
