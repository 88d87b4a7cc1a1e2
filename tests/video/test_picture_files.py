from io import BytesIO

import numpy as np
import pytest
from PIL import Image

import lfan
from lfan.runtime import extras
from lfan.video.inputs import open_input
from lfan.video.reader import VideoError
from tests.builders import numbered_frames
from tests.video.files import sampled, write_animation


def encoded(pixels, kind="JPEG", **options):
    Image.fromarray(pixels).save(file := BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize("name", ["a.gif", "a.png", "a.apng", "a.webp", "a.avif"])
def test_an_animation_is_sampled_by_its_delays(tmp_path, name):
    path = write_animation(tmp_path / name, numbered_frames(3), [100, 300, 200])
    assert sampled(path, 6) == [0, 1, 1, 1, 2, 2]
    with open_input(path.read_bytes(), start=0.3, end=0.5) as part:
        assert sampled(part, 2) == sampled(part, 2) == [1, 2]
    facts = {"frames": 3, "duration": pytest.approx(0.6), "width": 64, "height": 48}
    assert lfan.inspect(path) == {"kind": "video", **facts, "problems": []}


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_frames_without_a_delay_last_a_tenth_of_a_second(tmp_path, name):
    assert lfan.inspect(write_animation(tmp_path / name, numbered_frames(3), 0))["duration"] == 0.3


def test_the_poster_of_an_animated_png_is_no_frame(tmp_path):
    assert sampled(write_animation(tmp_path / "a.png", numbered_frames(3), 100, default_image=True), 2) == [
        1,
        2,
    ]


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_an_animation_that_is_cut_short_is_refused(tmp_path, name):
    content = write_animation(tmp_path / name, numbered_frames(9), 100).read_bytes()
    with pytest.raises(VideoError, match="cannot be read"), open_input(content[: len(content) // 2]):
        pass


@pytest.mark.parametrize("before", [b"", b"--frame\r\nContent-Type: image/jpeg\r\n\r\n"], ids=["raw", "http"])
def test_a_stream_of_jpegs_is_a_video(tmp_path, before):
    content = b"".join(before + encoded(pixels) + b"\r\n" * bool(before) for pixels in numbered_frames(25))
    (path := tmp_path / "a.mjpeg").write_bytes(content)
    for source in (path, content):
        with open_input(source) as video:
            assert (sampled(video, 5), video.duration) == ([2, 7, 12, 17, 22], pytest.approx(1))


def test_a_photo_that_carries_further_pictures_is_a_still():
    depth, *_, photo = numbered_frames(6)
    for content in [
        encoded(photo, "MPO", save_all=True, append_images=[Image.fromarray(depth)]),
        encoded(photo, xmp=b"<x:xmpmeta/>") + encoded(depth),
        encoded(photo) + encoded(depth[:8, :8]),
        encoded(photo) + np.random.default_rng(0).bytes(200_000),
    ]:
        with open_input(content) as video:
            assert video.is_still and sampled(video, 2) == [5, 5]


@pytest.mark.parametrize("quarter_turns", [0, 1])
def test_a_tiled_heic_is_read_whole_and_upright(tmp_path, quarter_turns):
    pillow_heif = pytest.importorskip("pillow_heif")
    tiles = np.arange(20, 260, 40, np.uint8).reshape(2, 3).repeat(64, 0).repeat(64, 1)
    exif = Image.Exif()
    exif[0x0112] = 6 if quarter_turns else 1
    heic = pillow_heif.from_pillow(Image.fromarray(tiles).convert("RGB"))
    heic.save(path := tmp_path / "a.HEIC", tile_size=64, exif=exif.tobytes())
    assert b"grid" in path.read_bytes()
    for source in (path, path.read_bytes()):
        with open_input(source) as video:
            frame, _ = next(video.frames_at([0.0]))
        assert np.abs(np.asarray(frame, int)[..., 1] - np.rot90(tiles, -quarter_turns)).mean() < 2
    assert lfan.inspect(path)["kind"] == "picture"


def test_a_heic_without_its_library_names_the_extra(monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    with pytest.raises(VideoError, match=r"\[heic\]"), open_input(b"\0\0\0\x18ftypheic" + bytes(12)):
        pass


@pytest.mark.parametrize("name", ["a.png", "a.JPG", "a.webp", "a.bmp", "a.avif"])
def test_inspect_describes_a_picture(tmp_path, name):
    Image.new("RGB", (64, 48)).save(tmp_path / name)
    assert lfan.inspect(tmp_path / name) == {"kind": "picture", "width": 64, "height": 48, "problems": []}


def test_a_picture_of_another_format_is_refused_with_the_remedy(tmp_path):
    Image.new("RGB", (64, 48)).save(tmp_path / "a.tiff")
    with pytest.raises(VideoError, match="Save it as JPEG or PNG"):
        lfan.inspect(tmp_path / "a.tiff")
