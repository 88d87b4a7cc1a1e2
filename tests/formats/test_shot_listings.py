"""Listings of shots, and listings in CSV, of version 2. `library-2-shots.zip` is never regenerated.

It holds two drawn `videos` and an empty one, and the three listings that `lfan caption` wrote of them with
the model `start` of `v3.zip`. Afterwards the first row's caption was corrected in each, and the folder in
each path was replaced by /library.
"""

from pathlib import Path

import pytest

import lfan
from tests.formats.archives import unpack

SHOTS = [("007", 0, 2), ("007", 2, 4), ("b", 0, 1)]
ROWS = {"shots.jsonl": SHOTS, "shots.csv": SHOTS, "videos.csv": [("007", None, None), ("b", None, None)]}


@pytest.mark.parametrize("name", ROWS)
def test_a_listing_opens_and_resumes_with_its_correction(cli, name, tmp_path, monkeypatch):
    for archive in ("v3.zip", "library-2-shots.zip"):
        unpack(archive, tmp_path, monkeypatch)
    monkeypatch.setattr(
        "lfan.features.featurizer.Featurizer.start", lambda *_: pytest.fail("captioned again")
    )
    options = ["--format", Path(name).suffix[1:], "--out", name, *["--shots"] * ("shots" in name)]
    before = lfan.read_library(name)
    assert "it holds 2 already" in cli("caption", "videos", "--model", "start", *options).err
    for rows in (before, after := lfan.read_library(name)):
        assert [(row.video_id, row.start, row.end) for row in rows] == ROWS[name]
        assert [row.caption for row in rows if row.corrected] == ["my correction"]
    assert after[0].path.samefile("videos/007.mp4")
