"""Captioning many files: stopping, resuming and splitting the work."""

import json
import os
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
from PIL import Image

import lfan
from lfan.features.featurizer import Featurizer
from lfan.inference.library.listing import Listing
from lfan.inference.teacher import label
from tests.builders import write_video
from tests.inference.scenes import numbered_scenes


@pytest.fixture
def library(tmp_path):
    for first, name in enumerate(("a.mp4", "b.mp4", "below/c.mp4")):
        write_video(tmp_path / "library" / name, numbered_scenes(first + 5)[first:])
    return tmp_path / "library"


@pytest.fixture
def read(monkeypatch):
    """The stems of the videos that were captioned."""
    stems, start = [], Featurizer.start
    monkeypatch.setattr(
        Featurizer, "start", lambda self, it: stems.append(it.video.path.stem) or start(self, it)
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
        write_video(library / f"{name}.mp4", numbered_scenes(7))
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


@pytest.fixture
def listed(caption, library, tmp_path):
    """A listing in which the caption of `a` is corrected."""
    out = tmp_path / "out.jsonl"

    def rerun(*videos):
        done = caption(*(videos or [library]), "--format", "jsonl", "--out", out)
        done.rows = [(row["video_id"], row.get("caption") == "mine") for row in rows_of(out)]
        return done

    rerun()
    out.write_text(out.read_text().replace(rows_of(out)[0]["caption"], "mine", 1))
    return SimpleNamespace(out=out, rerun=rerun, aside=tmp_path / "out.jsonl.corrections")


AS_CORRECTED = [("a", True), ("b", False), ("c", False)]


def test_a_correction_outlasts_a_touch_which_costs_one_hash(listed, library, read, monkeypatch):
    os.utime(library / "a.mp4", (1, 1))
    assert (listed.rerun().rows, read) == (AS_CORRECTED, [])
    assert [row["caption"] != row["model_caption"] for row in rows_of(listed.out)] == [True, False, False]
    monkeypatch.setattr("lfan.features.store.source._hash", lambda _: pytest.fail("hashed again"))
    assert listed.rerun().rows == AS_CORRECTED


def test_a_correction_outlasts_a_drive_that_is_away(listed, library, read, tmp_path):
    away = library.rename(tmp_path / "away")
    done = listed.rerun(library / "a.mp4")
    assert (done.code, done.rows) == (1, AS_CORRECTED)
    assert listed.rerun(library).code == 1
    away.rename(library)
    assert (listed.rerun().rows, read, listed.aside.exists()) == (AS_CORRECTED, [], False)


def test_a_row_follows_a_renamed_video(listed, library, read):
    (library / "a.mp4").rename(library / "z.mp4")
    (library / "b.mp4").rename(library / "a.mp4")
    assert (listed.rerun().rows, read) == ([("z", True), ("a", False), ("c", False)], [])


def test_a_copy_takes_its_originals_row(listed, library, read, tmp_path):
    copy = shutil.copytree(library, tmp_path / "copy", copy_function=shutil.copy)
    assert (listed.rerun(copy).rows, read) == (AS_CORRECTED, [])
    shutil.copy(copy / "a.mp4", copy / "twin.mp4")
    assert (listed.rerun(copy).rows, read) == ([*AS_CORRECTED, ("twin", True)], [])
    assert not listed.aside.exists()


def test_a_changed_videos_correction_is_set_aside_until_it_changes_back(listed, library, read):
    before, content = rows_of(listed.out)[0], (library / "a.mp4").read_bytes()
    for length, name in enumerate("ab", start=7):
        write_video(library / f"{name}.mp4", numbered_scenes(length))
    done = listed.rerun()
    assert (sorted(done.rows), read) == ([("a", False), ("b", False), ("c", False)], ["a", "b"])
    assert str(listed.aside) in done.err and rows_of(listed.aside) == [before]
    (library / "a.mp4").write_bytes(content)
    assert (sorted(listed.rerun().rows), read) == (AS_CORRECTED, [])


@pytest.mark.parametrize("alone", [True, False])
def test_a_video_that_is_moved_and_changed_has_one_row(listed, library, read, tmp_path, alone):
    before = rows_of(listed.out)[0]
    if alone:
        video = (library / "a.mp4").rename(library / "below/a.mp4")
    else:
        video = (library := library.rename(tmp_path / "moved")) / "a.mp4"
    content = video.read_bytes()
    write_video(video, numbered_scenes(9))
    assert sorted(listed.rerun(library).rows) == [("a", False), ("b", False), ("c", False)]
    assert (read, rows_of(listed.aside)) == (["a"], [before])
    video.write_bytes(content)
    assert (sorted(listed.rerun(library).rows), read) == (AS_CORRECTED, [])


def test_a_drive_that_is_away_keeps_its_rows_beside_another_with_the_same_names(listed, library, tmp_path):
    library.rename(tmp_path / "away")
    write_video(tmp_path / "other/a.mp4", numbered_scenes(9))
    assert listed.rerun(tmp_path / "other").rows == [*AS_CORRECTED, ("a", False)]


def test_an_old_rows_correction_is_set_aside_though_another_says_the_same(library, tmp_path):
    rows = [
        {"video_id": it, "path": str(library / f"{it}.mp4"), "caption": "mine", "stamp": "1:1"} for it in "ab"
    ]
    settings = {"settings": "0123456789ab"}
    (out := tmp_path / "out.jsonl").write_text("".join(json.dumps(row | settings) + "\n" for row in rows))
    (listing := Listing(out, **settings)).resume({"a": library / "a.mp4"})
    assert [[row["video_id"] for row in rows_of(file)] for file in (out, listing.aside)] == [["b"], ["a"]]


def test_a_typo_in_the_last_line_is_refused_and_costs_nothing(listed, caption, library):
    a, *others = listed.out.read_text().splitlines()
    listed.out.write_text(text := "\n".join([*others, a.replace('"mine"', '"my "own" words"')]))
    done = caption(library, "--format", "jsonl", "--out", listed.out)
    assert ("Line 3 of" in done.err, listed.out.read_text()) == (True, text)


def test_a_line_torn_anywhere_is_mended_even_by_a_neighbour(tmp_path):
    listing = Listing(out := tmp_path / "out.jsonl", "0123456789ab")
    listing.resume({})
    listing.add(listing.place("a", tmp_path / os.fsdecode(b"caf\xe9")), {"caption": "一\u2028\n二"})
    line = out.read_bytes()
    for cut in range(len(line)):
        out.write_bytes(line + line[:cut])
        listing.add(listing.place("b", tmp_path / "b"), {"caption": "two"})
        assert [row["caption"] for row in rows_of(out)] == ["一\u2028\n二", "two"]


def test_a_program_resumes_what_the_command_began(caption, library, trained, read, tmp_path):
    caption(library / "a.mp4", "--format", "jsonl", "--out", out := tmp_path / "out.jsonl", "--end", 1)
    (library / "bad.mp4").touch()
    captioner = lfan.Captioner.from_pretrained(trained.run)
    assert (lfan.caption_library(captioner, library, out, end=1), read) == (([out], ["bad"]), [*"abc"])
    assert lfan.caption_library(captioner, library / "below", format="vtt").files == [library / "below/c.vtt"]
    with pytest.raises(lfan.LfanError, match="with a file in `out`"):
        lfan.caption_library(captioner, library)


def test_a_full_disk_leaves_no_half_of_a_teachers_caption(trained, library, tmp_path):
    resource = pytest.importorskip("resource")
    command = (library, file := tmp_path / "labels.csv", str(trained.run), None, "cpu", "utf-8")
    label(*command)
    whole, limits = file.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    file.write_bytes(whole[: whole.index(b"b.mp4")])
    resource.setrlimit(resource.RLIMIT_FSIZE, (whole.index(b"b.mp4") + 12, limits[1]))
    try:
        with pytest.raises((lfan.LfanError, OSError), match="too large"):
            label(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    label(*command)
    assert file.read_bytes() == whole

    file.write_bytes(torn := whole[: whole.index(b"b.mp4") + 12])  # or is it the user's own last line?
    with pytest.raises(lfan.LfanError, match="breaks off"):
        label(*command)
    assert file.read_bytes() == torn


def test_a_listing_with_failures_can_be_scored(caption, library, tmp_path):
    (library / "bad.mp4").touch()
    caption(library, "--format", "jsonl", "--out", out := tmp_path / "out.jsonl")
    references = {row["video_id"]: row.get("caption", "unread") for row in rows_of(out)}
    scores = lfan.score(out, references, meteor=False)
    assert (scores["scored_videos"], scores["total_videos"], round(scores["ROUGE-L"])) == (3, 4, 100)


def test_parts_fill_one_file(caption, library, read, tmp_path):
    write_video(library / "d.mp4", numbered_scenes(6))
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
    command = (library, "--format", "srt", "--beside", "--no-sentences")
    (library / "b.srt").write_text("bought")
    shutil.copy(library / "a.mp4", library / "a.mov")
    first = caption(*command)
    assert first.out.split() == [str(library / name) for name in ("a.mov.srt", "a.mp4.srt", "below/c.srt")]
    assert (caption(*command).out, read) == (first.out, [])

    (library / "a.mp4.srt").write_text("corrected")
    for name in ("a.mp4", "below/c.mp4"):
        write_video(library / name, numbered_scenes(9))
    assert (caption(*command).err.count("Kept"), read) == (2, ["c"])
    assert [(library / name).read_text() for name in ("a.mp4.srt", "b.srt")] == ["corrected", "bought"]
    assert "--> 00:00:00,900" in (library / "below/c.srt").read_text()


def test_a_folder_of_subtitles_has_only_lfans_own_replaced(caption, library, tmp_path, monkeypatch):
    command = (library, "--format", "vtt", "--out", out := tmp_path / "out")
    out.mkdir()
    (out / "a.vtt").write_text("bought")
    caption(*command, "--no-sentences")
    (out / "b.vtt").write_text("corrected")
    assert (out / "a.vtt").read_text() == "bought"
    with monkeypatch.context() as patch:  # stopped between a record and its file
        patch.setattr("lfan.io.owned.atomic_path", lambda *_: sys.exit(1))
        caption(*command)
    caption(*command)
    assert (out / "c.vtt").read_text().endswith(".\n\n")
    assert [(out / name).read_text() for name in ("a.vtt", "b.vtt")] == ["bought", "corrected"]


def test_the_command_takes_stills_and_times(caption, library, tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "still.png")
    printed = caption(tmp_path / "still.png", library / "a.mp4", "--format", "jsonl", "--start", 9).out
    still, video = map(json.loads, printed.splitlines())
    assert ("caption" in still, "runs from 0 to 0.5 s" in video["error"]) == (True, True)
    cues = caption(library / "a.mp4", "--format", "srt", "--no-sentences", "--start", 0.1, "--end", 0.3).out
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
