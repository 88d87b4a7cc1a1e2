import multiprocessing
import random
import shutil
import wave
from bisect import bisect_right
from fractions import Fraction
from itertools import accumulate

import av
import numpy as np
import pytest
from PIL import Image

from lfan.video.damage import Damage
from lfan.video.frame_folder import open_video
from lfan.video.reader import TIME_SLACK, Video, VideoError
from tests.builders import frame_number, numbered_frames, write_video
from tests.damage import damaged_copies, fuzz
from tests.video.files import sampled, write_animation


def in_format(name):
    return lambda stream: setattr(stream, "pix_fmt", name)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("clip.mp4", "libx264", {}),
        ("clip.mov", "libx264", {}),
        ("clip.mkv", "libx264", {}),
        ("clip.ts", "libx264", {}),
        ("clip.webm", "libvpx-vp9", {"lossless": "1"}),
        ("clip.avi", "libx264", {"bf": "3", "b_strategy": "0"}),
        ("clip.avi", "mpeg4", {"bf": "2", "qmax": "2"}),
        ("clip.flv", "libx264", {}),
        ("clip.ogv", "libvpx", {"crf": "4", "b": "1M"}),
        ("clip.mpg", "mpeg2video", {"qmax": "2"}),
        ("clip.wmv", "wmv2", {"qmax": "2"}),
    ],
)
@pytest.mark.parametrize("count", [4, 6, 24])  # 4 and 6 put instants exactly on frame boundaries
def test_every_container_gives_the_middles_of_equal_segments(tmp_path, name, codec, options, count):
    path = write_video(tmp_path / name, numbered_frames(24), codec, fps=30, options=options)
    assert sampled(path, count) == [(2 * index + 1) * 24 // (2 * count) for index in range(count)]
    assert Video(path).duration == pytest.approx(0.8, abs=0.002)


@pytest.mark.parametrize(("name", "codec"), [("clip.webm", "libvpx-vp9"), ("clip.mkv", "libx264")])
def test_a_header_without_frames_or_duration_gives_the_samples_of_the_mp4(tmp_path, name, codec):
    path = write_video(tmp_path / name, numbered_frames(24), codec, live="1")
    with av.open(str(path)) as file:
        assert (file.duration, file.streams.video[0].frames) == (None, 0)
    assert sampled(path, 7) == sampled(write_video(tmp_path / "clip.mp4", numbered_frames(24)), 7)


@pytest.mark.parametrize("seed", range(20))
def test_each_instant_gets_the_frame_that_is_on_screen(tmp_path, seed):
    chance = random.Random(seed)
    frames, count, delay = chance.randint(1, 30), chance.randint(1, 40), chance.choice([0, 1234])
    starts = [0, *accumulate(chance.choices([10, 33, 40, 100, 700], k=frames - 1))]
    name, codec = chance.choice([("a.mkv", "libx264"), ("a.ts", "libx264"), ("a.webm", "libvpx-vp9")])
    times = [delay + start for start in starts]
    options = {"crf": "4"}
    video = Video(write_video(tmp_path / name, numbered_frames(frames), codec, 10, times, options))

    assert starts[-1] / 1000 < video.duration <= starts[-1] / 1000 + 1
    instants = video.instants(count)
    assert np.diff([-instants[0], *instants]) == pytest.approx(video.duration / count)
    expected = [bisect_right(starts, 1000 * (instant + TIME_SLACK)) - 1 for instant in instants]
    assert sampled(video.path, count) == expected


def test_samples_are_even_in_time_at_a_variable_frame_rate(tmp_path):
    starts = [0, 100, 200, 300, 1000, 1900]
    path = write_video(tmp_path / "clip.mkv", numbered_frames(6), milliseconds=starts)
    assert sampled(path, 4) == [2, 3, 4, 4]  # at 0.25, 0.75, 1.25 and 1.75 s


@pytest.mark.parametrize(("frames", "expected"), [(1, [0, 0, 0, 0]), (2, [0, 0, 1, 1])])
def test_short_clips_repeat_frames(tmp_path, frames, expected):
    assert sampled(write_video(tmp_path / "clip.mp4", numbered_frames(frames)), 4) == expected


def test_times_outside_the_clip_get_its_ends(tmp_path):
    video = Video(write_video(tmp_path / "clip.mp4", numbered_frames(5)))
    assert [frame_number(frame) for frame, _ in video.frames_at([9.0, -1.0])] == [0, 4]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("quarter_turns", [0, 1, 2, 3])
def test_rotated_video_comes_upright(tmp_path, quarter_turns, mirrored):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:16, :16] = 255
    stored = np.ascontiguousarray(np.rot90(np.fliplr(upright) if mirrored else upright, -quarter_turns))
    path = write_video(
        tmp_path / "phone.mp4",
        [stored] * 2,
        prepare=lambda stream: stream.set_display_rotation(90 * quarter_turns, hflip=mirrored),
    )
    frame, _ = next(Video(path).frames_at([0.0]))
    assert np.array_equal(np.asarray(frame) > 127, upright > 127)
    info = Video(path).info()
    assert (info.frames, info.width, info.height) == (2, 32, 64)


@pytest.mark.parametrize(
    ("codec", "pixel_format", "size"),
    [
        ("ffv1", "gray", (64, 48)),
        ("libx264", "yuv420p10le", (64, 48)),
        ("mjpeg", "yuvj420p", (64, 48)),
        ("libvpx-vp9", "yuv420p", (33, 17)),
    ],
)
def test_grey_deep_full_range_and_odd_sized_video_is_read_like_any_other(tmp_path, codec, pixel_format, size):
    path = write_video(tmp_path / "a.mkv", numbered_frames(30, *size), codec, prepare=in_format(pixel_format))
    assert sampled(path, 3) == [5, 15, 25]
    frame, _ = next(Video(path).frames_at([0.0]))
    assert (frame.mode, frame.size) == ("RGB", size)


def test_colours_follow_the_matrix_that_the_file_names(tmp_path):
    red = [np.full((48, 64, 3), (200, 0, 0), np.uint8)]
    video = Video(write_video(tmp_path / "a.mp4", red, options={"x264-params": "colormatrix=bt709"}))
    planes = next(video._decode(Damage()))[0].to_ndarray().astype(float)
    luma, red_difference = (planes[0, 0] - 16) / 219, (planes[-1, -1] - 128) / 224
    frame, _ = next(video.frames_at([0.0]))
    assert frame.getpixel((0, 0))[0] == pytest.approx(255 * (luma + 1.5748 * red_difference), abs=2)


@pytest.mark.parametrize(
    "tag", ["colormatrix=YCgCo", "colormatrix=ICtCp", "colormatrix=bt2020c", "colormatrix=smpte2085"]
)
def test_colour_tags_that_ffmpeg_rejects_are_read_with_one_note(tmp_path, tag, caplog):
    path = write_video(tmp_path / "a.mp4", numbered_frames(30), options={"x264-params": tag})
    assert sampled(path, 3) == [5, 15, 25]
    assert caplog.text.count("a.mp4: FFmpeg rejects its colour tags") == 1


@pytest.mark.parametrize(
    ("name", "tracks"),
    [
        ("a.mp4", [("preview", 32, 30, False), ("main", 64, 30, True)]),
        ("a.mkv", [("other", 128, 30, False), ("main", 64, 30, True)]),
        ("a.mp4", [("preview", 128, 1, True), ("main", 64, 30, False)]),
        ("a.ts", [("preview", 32, 30, False), ("main", 64, 30, False)]),
        ("a.ts", [("main", 64, 30, False), ("other", 64, 30, False)]),
    ],
)
def test_the_track_that_a_player_shows_is_read(tmp_path, name, tracks):
    with av.open(str(tmp_path / name), "w") as file:
        streams = [file.add_stream("libx264", rate=10, width=side, height=side) for _, side, *_ in tracks]
        for stream, (*_, is_default) in zip(streams, tracks, strict=True):
            stream.disposition = av.stream.Disposition.default.value * is_default
        for stream, (role, side, count, _) in zip(streams, tracks, strict=True):
            for pixels in numbered_frames(count, side, side):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(pixels * (role == "main"), format="rgb24")))
            file.mux(stream.encode(None))
    assert sampled(tmp_path / name, 3) == [5, 15, 25]


def test_a_picture_or_a_sound_file_is_called_what_it_is(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    with wave.open(str(tmp_path / "a.wav"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    shutil.copy(tmp_path / "a.jpg", tmp_path / "a.mp4")
    for name, kind in {"a.jpg": "a picture", "a.wav": "a sound file", "a.mp4": "a picture"}.items():
        with pytest.raises(VideoError, match=f"is {kind}"):
            open_video(tmp_path / name)


def test_a_forked_process_reads_what_its_parent_has_read(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(6, 96, 96))
    assert sampled(path, 2) == [1, 4]
    child = multiprocessing.get_context("fork").Process(target=sampled, args=(path, 2))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_size_that_changes_midway_is_scaled_to_the_first(tmp_path):
    halves = [
        write_video(tmp_path / "half.ts", frames, milliseconds=times, options={"bf": "0"}).read_bytes()
        for frames, times in [
            (numbered_frames(4), range(0, 400, 100)),
            (numbered_frames(8, 128, 96)[4:], range(400, 800, 100)),
        ]
    ]
    (tmp_path / "clip.ts").write_bytes(b"".join(halves))
    assert sampled(tmp_path / "clip.ts", 8) == list(range(8))
    assert {frame.size for frame, _ in Video(tmp_path / "clip.ts").frames_at([0.0, 0.7])} == {(64, 48)}


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    info = Video(write_video(tmp_path / "clip.mp4", numbered_frames(2), prepare=widen)).info()
    assert (info.width, info.height) == (128, 48)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile other.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:0.5,\nother.ts\n#EXT-X-ENDLIST\n"),
        ("%d.png", ""),
    ],
)
def test_a_file_cannot_make_ffmpeg_open_another(tmp_path, name, text):
    write_video(tmp_path / "other.ts", numbered_frames(5))
    Image.new("RGB", (8, 8)).save(tmp_path / "1.png")
    (tmp_path / name).write_text(text)
    with av.open(str(tmp_path / name)) as unguarded:
        assert next(unguarded.decode(video=0))
    with pytest.raises(VideoError, match=r"a playlist|a picture|unsupported"):
        Video(tmp_path / name)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts", "a.avi", "a.flv", "a.gif", "a.png", "a.webp"])
def test_fuzzed_videos_give_frames_or_a_message(tmp_path, name):
    path, frames = tmp_path / name, numbered_frames(6, 32, 32)
    write_animation(path, frames, 100) if name in ("a.gif", "a.png", "a.webp") else write_video(path, frames)

    def read():
        assert len(sampled(path, 3)) == 3

    fuzz(path, damaged_copies(path.read_bytes(), 60), read)


@pytest.mark.parametrize("name", ["1.png", "1.jpg", "1.bmp", "1.webp"])
def test_fuzzed_pictures_give_frames_or_a_message(tmp_path, name):
    Image.linear_gradient("L").resize((8, 8)).save(tmp_path / name)
    fuzz(tmp_path / name, damaged_copies((tmp_path / name).read_bytes(), 60), lambda: sampled(tmp_path, 2))


def test_pictures_follow_all_the_numbers_in_their_names(tmp_path):
    for number, pixels in enumerate(numbered_frames(12)):
        Image.fromarray(pixels).save(tmp_path / f"frame{number}-0.PNG")
    (tmp_path / "5.png").mkdir()
    assert sampled(tmp_path, 12) == list(range(12))


def test_pictures_come_upright_and_in_eight_bits(tmp_path):
    turned = Image.Exif()
    turned[0x0112] = 6  # the orientation: a quarter turn
    Image.fromarray(np.full((8, 16), 40 * 257, np.uint16)).save(tmp_path / "1.png", exif=turned)
    frame, _ = next(open_video(tmp_path).frames_at([0.0]))
    assert (frame.size, frame.getpixel((0, 0))) == ((8, 16), (40, 40, 40))


@pytest.mark.parametrize("content", [b"", b"not a video"])
def test_junk_is_refused(tmp_path, content):
    (tmp_path / "junk.mp4").write_bytes(content)
    with pytest.raises(VideoError, match=r"junk\.mp4"):
        Video(tmp_path / "junk.mp4")


def test_tags_in_another_encoding_do_no_harm(tmp_path):
    path = write_video(tmp_path / "clip.avi", numbered_frames(2))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    assert sampled(path, 2) == [0, 1]


def test_sound_alone_is_refused(tmp_path):
    with av.open(str(tmp_path / "sound.mp4"), "w") as file:
        stream = file.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 1024), np.float32), format="fltp", layout="mono")
        frame.sample_rate = 8000
        file.mux([*stream.encode(frame), *stream.encode(None)])
    with pytest.raises(VideoError, match="no video track"):
        Video(tmp_path / "sound.mp4")
