"""Captioning many files: stopping, resuming and splitting the work."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from PIL import Image

import lfan
from lfan.inference.captioner import VideoModel
from lfan.inference.library import subtitle_files
from lfan.inference.library.listing import Listing
from tests.builders import numbered_frames, write_video


@pytest.fixture
def library(tmp_path):
    for name in ("a.mp4", "b.mp4", "below/c.mp4"):
        write_video(tmp_path / "library" / name, numbered_frames(5))
    return tmp_path / "library"


@pytest.fixture
def read(monkeypatch):
    """The stems of the videos that were captioned."""
    stems, run = [], VideoModel._run
    monkeypatch.setattr(
        VideoModel, "_run", lambda self, it: stems.append(it.video.path.stem) or run(self, it)
    )
    return stems


@pytest.fixture
def caption(cli, trained, read):
    def run(*arguments):
        read.clear()
        return cli("caption", "--model", trained.run, *arguments)

    return run


def rows_of(file):
    return [json.loads(line) for line in file.read_bytes().splitlines()]


def test_a_rerun_does_what_is_missing_changed_or_failed(caption, library, read, tmp_path):
    command = (library, "--format", "jsonl", "--out", out := tmp_path / "out.jsonl")
    (library / "bad.mp4").touch()
    assert caption(*command).code == 1
    a, _, bad, c = rows_of(out)
    assert (a["path"], "caption" in bad) == (str(library / "a.mp4"), False)
    assert "cannot be read as a video" in bad["error"]
    assert (caption(*command).code, read, len(rows_of(out))) == (1, [], 4)

    out.write_text(out.read_text().replace(a["caption"], "mine", 1) + '{"video_id": "d", "pa')
    for name in ("b", "bad", "d"):
        write_video(library / f"{name}.mp4", numbered_frames(7))
    assert (caption(*command).code, read) == (0, ["b", "bad", "d"])
    assert rows_of(out)[:2] == [a | {"caption": "mine"}, c]
    assert [row["video_id"] for row in rows_of(out)] == ["a", "c", "b", "bad", "d"]

    moved = library.rename(tmp_path / "moved")
    assert (caption(moved, *command[1:]).code, read) == (0, [])
    assert [row["path"].startswith(str(moved)) for row in rows_of(out)] == [True] * 5


def test_another_models_or_anyone_elses_file_is_left_as_it_is(caption, library, jolted, tmp_path):
    command = (library, "--format", "jsonl", "--out", out := tmp_path / "out.jsonl")
    caption(*command)
    written = out.read_text()
    for other in (["--model", jolted], ["search.beam=1"], ["--end", 0.2], ["--alternatives", 2]):
        assert "another model or other options" in caption(*command, *other).err
    assert out.read_text() == written
    for text in ("my notes", '{"video_id": "a", "caption": "b"}', written.replace("}", "", 1)):
        out.write_text(text)
        assert ("Line 1 of" in caption(*command).err, out.read_text()) == (True, text)


def test_a_row_follows_the_half_that_a_killed_neighbour_left(tmp_path):
    listing = Listing(out := tmp_path / "out.jsonl", "settings")
    listing.add("a", tmp_path / os.fsdecode(b"caf\xe9"), "1:1", {"caption": "一\u2028\n二"})
    out.write_bytes(out.read_bytes() + b'{"vid')
    listing.add("b", tmp_path / "b", "1:1", {"caption": "two"})
    assert [row["caption"] for row in rows_of(out)] == ["一\u2028\n二", "two"]


def test_a_listing_with_failures_can_be_scored(caption, library, tmp_path):
    (library / "bad.mp4").touch()
    caption(library, "--format", "jsonl", "--out", out := tmp_path / "out.jsonl")
    references = {row["video_id"]: row.get("caption", "unread") for row in rows_of(out)}
    scores = lfan.score(out, references, meteor=False)
    assert (scores["scored_videos"], scores["total_videos"], round(scores["ROUGE-L"])) == (3, 4, 100)


def test_parts_fill_one_file(caption, library, read, tmp_path):
    write_video(library / "d.mp4", numbered_frames(5))
    command = (library, "--format", "jsonl", "--out", out := tmp_path / "out.jsonl")
    caption(*command, "--part", "1/2")
    assert read == ["d"]
    caption(*command, "--part", "2/2")
    assert sorted(row["video_id"] for row in rows_of(out)) == [*"abcd"]


def test_torchrun_shares_the_videos_out(trained, library, tmp_path):
    launch = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = ["caption", library, "--model", trained.run, "--format", "jsonl", "--out", tmp_path / "out"]
    done = subprocess.run(
        [*launch, "--nproc-per-node=2", "-m", "lfan", *command, "--device", "cpu"],
        check=True,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert "Captioning 2 videos" in done.stderr
    assert sorted(row["video_id"] for row in rows_of(tmp_path / "out")) == [*"abc"]


def test_subtitles_beside_videos_resume_and_spare_the_users_files(caption, library, read):
    command = (library, "--format", "srt", "--beside")
    (library / "b.srt").write_text("bought")
    shutil.copy(library / "a.mp4", library / "a.mov")
    first = caption(*command)
    assert first.out.split() == [str(library / name) for name in ("a.mov.srt", "a.mp4.srt", "below/c.srt")]
    assert (caption(*command).out, read) == (first.out, [])

    (library / "a.mp4.srt").write_text("corrected")
    for name in ("a.mp4", "below/c.mp4"):
        write_video(library / name, numbered_frames(9))
    assert (caption(*command).err.count("Kept"), read) == (2, ["c"])
    assert [(library / name).read_text() for name in ("a.mp4.srt", "b.srt")] == ["corrected", "bought"]
    assert "--> 00:00:00,900" in (library / "below/c.srt").read_text()


def test_a_folder_of_subtitles_is_replaced_unless_edited(caption, library, tmp_path, monkeypatch):
    command = (library, "--format", "vtt", "--out", out := tmp_path / "out")
    out.mkdir()
    (out / "a.vtt").write_text("old")
    caption(*command)
    (out / "b.vtt").write_text("corrected")
    with monkeypatch.context() as patch:  # stopped between a record and its file
        patch.setattr(subtitle_files, "write_text", lambda *_: sys.exit(1))
        caption(*command, "--sentences")
    caption(*command, "--sentences")
    assert (out / "a.vtt").read_text().endswith(".\n\n")
    assert (out / "b.vtt").read_text() == "corrected"


def test_the_command_takes_stills_and_times(caption, library, tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "still.png")
    printed = caption(tmp_path / "still.png", library / "a.mp4", "--format", "jsonl", "--start", 9).out
    still, video = map(json.loads, printed.splitlines())
    assert ("caption" in still, "runs from 0 to 0.5 s" in video["error"]) == (True, True)
    cues = caption(library / "a.mp4", "--format", "srt", "--start", 0.1, "--end", 0.3).out
    assert "00:00:00,100 --> 00:00:00,300" in cues


def test_a_store_does_not_hash_a_moved_library(library, tmp_path, monkeypatch):
    def extract(folder):
        return lfan.extract(folder, {"frames": 2, "streams": {"motion": "difference"}}, tmp_path / "store")

    before, hashed = extract(library).fingerprints, []
    monkeypatch.setattr(
        "lfan.features.store.source._hash", lambda files: hashed.append(files[0].name) or "other"
    )
    moved = library.rename(tmp_path / "moved")
    os.utime(moved / "b.mp4", (0, 0))
    assert (extract(moved).fingerprints, hashed) == (before | {"b": "other"}, ["b.mp4"])
    extract(shutil.copy2(moved / "b.mp4", tmp_path))  # the original is still there, so this may be another
    assert hashed == ["b.mp4"] * 2
