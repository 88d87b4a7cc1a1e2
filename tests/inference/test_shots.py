"""Shots as results, and the files that other programs open."""

import json
from fractions import Fraction

import numpy as np
import pytest
import srt

import lfan
from tests.builders import write_video
from tests.inference.scenes import GREEN, RED, scene


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """A long moving shot, a black one, and a grainy one that stands still."""
    grain = np.random.default_rng(0).integers(-6, 7, (20, 48, 64, 1))
    still = [(scene(GREEN, 1)[0] + each).astype(np.uint8) for each in grain]
    frames = [*scene(RED, 170), *np.zeros((20, 48, 64, 3), np.uint8), *still]
    return write_video(tmp_path_factory.mktemp("film") / "film.mp4", frames, fps=10)


@pytest.fixture(scope="module")
def captioner(trained):
    return lfan.Captioner.from_pretrained(trained.run)


@pytest.fixture
def caption(cli, trained):
    return lambda *arguments: cli("caption", "--model", trained.run, *arguments)


def test_a_shot_is_not_split_and_says_whether_it_is_blank_or_still(captioner, film):
    shots = captioner.shots(film)
    found = [(shot.start, shot.end, shot.blank, shot.still) for shot in shots]
    assert found == [(0, 17, False, False), (17, 19, True, True), (19, 21, False, True)]
    assert shots[2].caption == captioner.caption(film, start=19, end=21)
    assert [shot.end for shot in captioner.shots(film, split_long=True)] == [8.5, 17, 19, 21]


def test_shots_with_one_caption_are_two_rows_and_one_cue(captioner, monkeypatch):
    rank = captioner._rank
    monkeypatch.setattr(captioner, "_rank", lambda batch: rank(batch[:1]) * len(batch))
    frames = [*scene(RED, 50), *scene(GREEN, 50)]
    first, second = captioner.shots(frames)
    assert (first.end, second.start, second.caption) == (2, 2, first.caption)
    assert captioner.segments(frames) == [lfan.Segment(0, 4, first.caption)]


def test_a_fade_too_slow_to_see_between_two_frames_is_not_still(captioner):
    (shot,) = captioner.shots([scene(GREEN, 1)[0] + at // 20 for at in range(360)])
    assert not shot.still


def test_each_printed_format_has_a_row_for_each_shot(caption, film):
    rows = json.loads(caption(film, "--shots", "--format", "json").out)
    assert list(rows[1].items()) == [
        *{"video_id": "film", "start": 17, "end": 19, "caption": "the picture is blank"}.items(),
        *{"confidence": None, "keywords": [], "blank": True, "still": True}.items(),
    ]
    lines = caption(film, "--shots", "--format", "jsonl").out.splitlines()
    assert list(map(json.loads, lines)) == [row | {"path": str(film)} for row in rows]
    assert caption(film, "--shots").out.splitlines()[1] == "film\t17.00\t19.00\tthe picture is blank"
    table = caption(film, "--shots", "--format", "csv").out.splitlines()
    assert table[2] == f'"film","{film}","17.000","19.000","the picture is blank","","","yes","yes",""'


def test_markers_are_on_the_frames_of_their_shots(caption, tmp_path):
    otio = pytest.importorskip("opentimelineio")
    video = write_video(
        tmp_path / "a #1.mov", [*scene(RED, 60), *scene(GREEN, 90)], fps=Fraction(30000, 1001)
    )
    assert caption(video, "--format", "otio", "--beside").code == 0
    (clip,) = otio.adapters.read_from_file(str(video.with_suffix(".otio"))).find_clips()
    assert (clip.media_reference.target_url, clip.duration().value) == (video.as_uri(), 150)
    assert clip.duration().rate == pytest.approx(30000 / 1001)
    spans = [(it.marked_range.start_time.value, it.marked_range.duration.value) for it in clip.markers]
    assert spans == [(0, 60), (60, 90)]
    assert [it.name for it in clip.markers] == [
        it.split("\t")[3] for it in caption(video, "--shots").out.splitlines()
    ]


def test_sidecars_take_a_prefix_and_spare_the_users_files(caption, captioner, tmp_path):
    for name in "abc":
        write_video(tmp_path / f"{name}.mp4", scene(RED, 5))
    (tmp_path / "a.txt").write_text("mine")
    said = captioner.caption(tmp_path / "b.mp4")
    caption(tmp_path, "--format", "txt", "--beside")
    assert (tmp_path / "c.txt").read_text() == f"{said}\n"
    (tmp_path / "b.txt").write_text("corrected")
    assert caption(tmp_path, "--format", "txt", "--beside", "--prefix", "TOK, ").err.count("Kept") == 2
    assert [(tmp_path / f"{name}.txt").read_text() for name in "abc"] == [
        "mine",
        "corrected",
        f"TOK, {said}\n",
    ]


@pytest.mark.parametrize("name", ["shots.csv", "shots.jsonl"])
def test_subtitles_are_made_from_a_listings_corrected_rows_without_a_model(
    cli, captioner, film, tmp_path, name
):
    (listing,) = lfan.caption_library(captioner, film, tmp_path / name, shots=True).files
    command = ("caption", listing, "--model", "absent", "--out", tmp_path, "--format")
    for mine in ("Mine.", "Mine again."):
        listing.write_text(listing.read_text().replace(lfan.read_library(listing)[0].caption, mine, 1))
        assert cli(*command, "srt").code == 0
        first, last = srt.parse((tmp_path / "film.srt").read_text())
        assert (first.content, first.end.seconds, last.start.seconds) == (mine, 17, 19)
    listing.write_text(listing.read_text().replace("the picture is blank", "A fade.", 1))
    cli(*command, "vtt")
    assert "A fade." in (tmp_path / "film.vtt").read_text()
    assert "made without --shots" in cli(*command, "txt").err


def test_a_changed_video_gets_no_file_from_its_old_row(cli, captioner, tmp_path):
    videos = [write_video(tmp_path / f"{name}.mp4", scene(RED, 5)) for name in "ab"]
    lfan.caption_library(captioner, videos, listing := tmp_path / "all.csv")
    videos[0].touch()
    write_video(videos[1], scene(GREEN, 5))
    done = cli("caption", listing, "--format", "txt", "--beside")
    assert (done.code, list(tmp_path.glob("*.txt"))) == (1, [tmp_path / "a.txt"])
