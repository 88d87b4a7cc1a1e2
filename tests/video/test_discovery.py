import errno
import logging
import os
import unicodedata
from pathlib import Path

import pytest
from PIL import ExifTags, Image

import lfan
from lfan.data.ids import without_ending
from lfan.runtime.errors import LfanError
from lfan.video.discovery import find_videos
from lfan.video.frame_folder import open_video
from lfan.video.reader import Video, VideoError
from tests.builders import numbered_frames, write_video, write_yaml
from tests.inference.scenes import numbered_scenes
from tests.video.files import sampled, write_animation


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def write_pictures(folder, names, sizes=((64, 48),), minutes_apart=None):
    folder.mkdir(parents=True)
    for number, name in enumerate(names):
        exif = Image.Exif()
        if minutes_apart is not None:
            taken = f"2020:07:01 12:{number * minutes_apart:02}:00"
            exif[ExifTags.IFD.Exif] = {ExifTags.Base.DateTimeOriginal: taken}
        Image.new("RGB", sizes[number % len(sizes)]).save(folder / f"{name}.jpg", exif=exif)


def test_loops_of_links_and_pipes_end_the_search(tmp_path):
    for name in ("here", "again"):
        (tmp_path / name).symlink_to(tmp_path)
    (tmp_path / "self.mp4").symlink_to("self.mp4")
    os.mkfifo(tmp_path / "pipe.mp4")
    videos = find_videos(tmp_path)
    assert list(videos) == ["pipe", "self"]
    for path in videos.values():
        with pytest.raises(VideoError, match="no such file"):
            Video(path)


def test_frame_folders_count_beside_videos_unless_they_are_those_videos_pictures(tmp_path):
    names = ["v1.mp4", "deep/v2.mp4", "take/1.png", "take/2.png", "covers/cover1.png"]
    names += [f"{folder}/{number}.png" for folder in ("frames/v1", "deep", ".cache") for number in (1, 2)]
    for name in [*names, "thumbnails/v1.jpg", "thumbnails/v2.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert sorted(find_videos(tmp_path)) == ["take", "v1", "v2"]


def test_what_a_scan_passes_over_is_counted_in_one_line(tmp_path, caplog):
    touch(tmp_path, "a.MP4", "deep/视频 1.webm", "notes.txt", "deep/more.TXT", "._a.MP4", "README")
    with caplog.at_level(logging.INFO, "lfan"):
        assert list(find_videos([tmp_path, tmp_path / "a.MP4"])) == ["a", "视频 1"]
    (line,) = caplog.messages
    assert all(count in line for count in ("videos: 4 (2 .txt", "1 .mp4", "1 without an ending"))


@pytest.mark.parametrize(
    "system",
    [
        "@eaDir/a.mp4",
        "#recycle",
        "deep/@Recycle",
        ".@__thumb",
        "$Recycle.Bin/S-1-5",
        ".Trash-1000/files",
        "THMBNL",
    ],
)
def test_trash_and_previews_are_counted_and_read_only_if_named(tmp_path, caplog, system):
    touch(tmp_path, "a.mp4", "@home/b.mp4", ".trashed-170-c.mp4", f"{system}/a.mp4", f"{system}/x/1.jpg")
    with caplog.at_level(logging.INFO, "lfan"):
        assert find_videos(tmp_path) == {"a": tmp_path / "a.mp4", "b": tmp_path / "@home/b.mp4"}
    assert "read only if named: 1" in caplog.text and "not videos: 1" in caplog.text
    assert list(find_videos(tmp_path / system)) == ["a"]


def test_animations_are_found_unless_they_are_a_videos_preview(tmp_path):
    touch(tmp_path, "clip.mp4", "camera.mjpeg", "twin.gif", "empty.png")
    os.mkfifo(tmp_path / "pipe.webp")
    for name in ["a.webp", "b.PNG", "clip.webp", "twin.webp", "stickers/1.webp", "stickers/2.webp"]:
        write_animation(tmp_path / name, numbered_frames(2), 100)
    for name in ["still.png", "stickers/3.webp", "take/f1.png", "take/f2.png"]:
        write_animation(tmp_path / name, numbered_frames(1), 100)
    found = find_videos(tmp_path)
    assert sorted(found) == ["1", "2", "a", "b", "camera", "clip", "take", "twin.gif", "twin.webp"]
    assert without_ending("a.webp") == "a"


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("a.mxf", "mpeg2video"),
        ("a.vob", "mpeg2video"),
        ("a.asf", "wmv2"),
        ("a.y4m", "rawvideo"),
    ],
)
def test_broadcast_and_disc_formats_are_found_and_read(tmp_path, name, codec):
    write_video(tmp_path / name, numbered_frames(30, 176, 144), codec, fps=25, options={"qmax": "2"})
    assert sampled(find_videos(tmp_path)["a"], 3) == pytest.approx([5, 15, 25], abs=1)


@pytest.mark.parametrize(
    ("named", "ids"),
    [
        (["."], ["1", "cats/1", "only", "dogs/1", "dogs/a.avi", "dogs/a.mp4"]),
        (["cats", "dogs"], ["cats/1", "only", "dogs/1", "a.avi", "a.mp4"]),
        (["cats/1.mp4", "cats/../dogs/1.mp4", "dogs/a.mp4"], ["cats/1", "dogs/1", "a"]),
        (["cats", "cats/1.mp4"], ["1", "only"]),
    ],
)
def test_files_that_share_a_stem_are_told_apart_by_their_paths(tmp_path, monkeypatch, named, ids):
    touch(tmp_path, "1.mp4", "cats/1.mp4", "cats/only.mp4", "dogs/1.mp4", "dogs/a.mp4", "dogs/a.avi")
    monkeypatch.chdir(tmp_path)
    assert list(find_videos(named)) == list(find_videos([tmp_path / name for name in named])) == ids


def test_files_that_share_a_stem_go_through_every_command(cli, jolted, tmp_path):
    videos, store = tmp_path / "videos", tmp_path / "store"
    for name, count in {"cats": 10, "dogs": 20}.items():
        write_video(videos / name / "1.mp4", numbered_scenes(count))
    recipe = write_yaml(tmp_path / "recipe.yaml", {"frames": 2, "streams": {"motion": "difference"}})
    assert lfan.extract(videos, recipe, store).extracted == ["cats/1", "dogs/1"]
    assert lfan.inspect(videos)["videos"] == lfan.inspect(store)["videos"] == 2
    assert (
        cli(
            "caption",
            "--no-sentences",
            videos,
            "--model",
            jolted,
            "--format",
            "srt",
            "--out",
            tmp_path / "out",
        ).code
        == 0
    )
    assert "--> 00:00:01,000" in (tmp_path / "out/cats/1.srt").read_text()
    assert "--> 00:00:02,000" in (tmp_path / "out/dogs/1.srt").read_text()


def test_names_from_macos_give_the_ids_that_a_keyboard_types(tmp_path):
    touch(
        tmp_path, *(unicodedata.normalize("NFD", name) for name in ("café.mp4", "été/1.mp4", "hiver/1.mp4"))
    )
    assert sorted(find_videos(tmp_path)) == ["caf\u00e9", "hiver/1", "\u00e9t\u00e9/1"]


def test_an_unreadable_subfolder_is_named_and_the_scan_goes_on(tmp_path, monkeypatch, caplog):
    def refusing(listing):  # permission bits don't bind root, which CI may be
        def list_or_refuse(path):
            if Path(path).name == "private":
                raise PermissionError(errno.EACCES, "Permission denied", str(path))
            return listing(path)

        return list_or_refuse

    touch(tmp_path, "a.mp4", "private/b.mp4", "public/c.mp4")
    with monkeypatch.context() as patch:
        for name in ("scandir", "listdir"):
            patch.setattr(os, name, refusing(getattr(os, name)))
        assert list(find_videos(tmp_path)) == ["a", "c"]
        with pytest.raises(LfanError, match="You may not read"):
            find_videos(tmp_path / "private")
        with pytest.raises(VideoError, match="Permission denied"):
            open_video(tmp_path / "private")
    assert f"cannot be read: 1 ('{tmp_path / 'private'}')" in caplog.text


NUMBERED = [f"IMG_{number:04}" for number in range(12)]


@pytest.mark.parametrize(
    ("pictures", "reason"),
    [
        ({"names": ["beach 2019", "IMG_1", "DSC02", "day 3 lunch"]}, "no one pattern"),
        ({"names": NUMBERED[:2], "sizes": [(64, 48), (48, 64)]}, "differ in size"),
        ({"names": NUMBERED, "sizes": [(64, 48), (48, 64)]}, "differ in size"),
        ({"names": NUMBERED, "sizes": [(64, 48), (128, 96), (32, 24)]}, "differ in size"),
        ({"names": NUMBERED, "minutes_apart": 3}, "a camera took them"),
    ],
)
def test_holiday_photos_are_not_a_video(tmp_path, caplog, pictures, reason):
    write_pictures(tmp_path / "holiday", **pictures)
    with pytest.raises(LfanError, match=f"holiday are not frames: .*{reason}"):
        find_videos(tmp_path / "holiday")
    touch(tmp_path, "a.mp4")
    assert list(find_videos(tmp_path)) == ["a"]
    assert "photos rather than frames: 1" in caplog.text
    assert reason in open_video(tmp_path / "holiday").warnings[0]


@pytest.mark.parametrize(
    "pictures",
    [
        {},
        {"minutes_apart": 0},
        {"sizes": [(64, 48), (66, 47), (62, 50)]},
        {"sizes": [(64, 48)] * 6 + [(128, 96)] * 6},
    ],
)
def test_a_folder_of_frames_is_taken_with_a_word(tmp_path, caplog, pictures):
    write_pictures(tmp_path / "take", NUMBERED, **pictures)
    with caplog.at_level(logging.INFO, "lfan"):
        assert list(find_videos(tmp_path)) == ["take"]
    (line,) = caplog.messages
    assert "one video at 25 frames a second" in line and "take" in line
