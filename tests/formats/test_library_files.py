"""Versions 1 and 2 of a library's files. `library-1.zip` and `library-2.zip` are never regenerated.

Each holds three drawn `videos` and an empty one, and what `lfan caption` wrote of them: with the model
`start` of `v3.zip`, `captions.jsonl` and `subtitles`; with starter-2, `starter.jsonl`. Afterwards the first
row's caption was corrected, and the folder in each path was replaced by /library.
"""

import json
import os
from pathlib import Path

import pytest

from tests.formats.archives import unpack

LISTING = (
    "--model",
    "start",
    "--format",
    "jsonl",
    "--alternatives",
    2,
    "--segments",
    "--out",
    "captions.jsonl",
)
RESULT = ("video_id", "caption", "confidence", "alternatives", "segments", "settings")


@pytest.fixture(autouse=True, params=[1, 2])
def version(request, tmp_path, monkeypatch):
    for archive in ("v3.zip", f"library-{request.param}.zip"):
        unpack(archive, tmp_path, monkeypatch)
    for video in Path("videos").iterdir():
        os.utime(video, (10**9, 10**9))
    monkeypatch.setattr(
        "lfan.features.featurizer.Featurizer.start", lambda *_: pytest.fail("captioned again")
    )
    return request.param


def captioned(file="captions.jsonl"):
    return [row for row in map(json.loads, Path(file).read_bytes().splitlines()) if "caption" in row]


@pytest.mark.parametrize("has_moved", [False, True])
def test_a_listing_resumes_and_from_then_on_knows_its_videos_by_content(cli, version, has_moved):
    if not has_moved:
        listing = Path("captions.jsonl")
        listing.write_text(listing.read_text().replace("/library", Path.cwd().as_posix()))
    before = [[row[key] for key in RESULT] for row in captioned()]
    for _ in range(2):
        assert "it holds 3 already" in cli("caption", "videos", *LISTING).err
        assert [[row[key] for key in RESULT] for row in captioned()] == before
        os.utime("videos/a.mp4")
    first = captioned()[0]
    assert first["caption"] == "my correction" and Path(first["path"]).samefile("videos/a.mp4")
    assert first["model_caption"] == (None if version == 1 else first["alternatives"][0]["caption"])
    assert len(Path("captions.jsonl").read_bytes().splitlines()) == 4


def test_subtitles_resume(cli):
    done = cli(
        "caption", "videos/a.mp4", "videos/b.mp4", "--model", "start", "--format", "srt", "--out", "subtitles"
    )
    assert (done.code, list(map(Path, done.out.split()))) == (
        0,
        [Path("subtitles/a.srt"), Path("subtitles/b.srt")],
    )


@pytest.mark.usefixtures("siglip")
def test_the_starters_listing_resumes(cli):
    done = cli(
        "caption", "videos/a.mp4", "--model", "starter-2", "--format", "jsonl", "--out", "starter.jsonl"
    )
    assert (done.code, len(captioned("starter.jsonl"))) == (0, 1)
