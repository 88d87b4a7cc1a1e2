"""Seeking saves work. conftest.py checks that each reading gives the frames of decoding everything."""

import io
import random
import struct
from collections import deque
from itertools import accumulate

import av
import numpy as np
import pytest

from lfan.video import reader, timeline
from lfan.video.reader import Video, VideoError
from tests.builders import write_video
from tests.video.files import packet_places, wreck, write_with_sound

X264 = {"g": "20", "sc_threshold": "0", "bf": "3", "b_strategy": "0", "preset": "veryfast"}
MPEG = {"g": "20", "sc_threshold": "1000000", "bf": "2"}
KINDS = [
    *((f"a.{ending}", "libx264", X264, {}) for ending in ("mp4", "mov", "mkv", "ts", "avi", "flv", "nut")),
    ("a.mp4", "libx264", X264 | {"x264-params": "open-gop=1"}, {}),
    ("a.mkv", "libx264", X264 | {"x264-params": "open-gop=1"}, {}),
    ("a.mp4", "libx264", X264 | {"x264-params": "interlaced=1"}, {}),
    ("a.mp4", "libx264", X264, {"movflags": "frag_keyframe+empty_moov"}),
    ("a.mp4", "libx264", X264, {"movflags": "negative_cts_offsets"}),
    ("a.mp4", "libx264", X264, {"use_editlist": "0"}),
    ("a.mkv", "libx264", X264, {"live": "1"}),
    ("a.mp4", "libx265", {"x265-params": "keyint=20:log-level=none:pools=none", "preset": "ultrafast"}, {}),
    ("a.webm", "libvpx-vp9", {"g": "20", "cpu-used": "8"}, {}),
    ("a.ogv", "libvpx", {"g": "20"}, {}),
    ("a.avi", "mpeg4", MPEG, {}),
    ("a.mpg", "mpeg2video", MPEG, {}),
    ("a.wmv", "wmv2", {"g": "20"}, {}),
]


def moving(count):
    """Every frame differs, and is best predicted from its neighbours."""
    texture = np.random.default_rng(0).integers(256, size=(12, 200, 3), dtype=np.uint8)
    wide = texture.repeat(4, 0).repeat(4, 1)
    return [np.ascontiguousarray(np.roll(wide, at, 1)[:, :64]) for at in range(count)]


@pytest.fixture
def decoded(monkeypatch):
    """The frames that were decoded while seeking."""
    frames, needed = [], reader.needed_frames
    monkeypatch.setattr(
        reader, "needed_frames", lambda *given: (frames.append(it.pts) or it for it in needed(*given))
    )
    return frames


def read_at_random(video):
    chance = random.Random(0)
    for count in (1, 2, 5, 12, 40):
        times = [chance.uniform(-0.1, video.duration + 0.1) for _ in range(count)]
        assert sum(len(served) for _, served in video.frames_at(times)) == count


def scanned_in_full(path):
    return timeline._scan(path, None, timeline.packets)


@pytest.mark.parametrize(("name", "codec", "options", "container"), KINDS)
def test_a_few_frames_cost_a_few_groups(tmp_path, decoded, name, codec, options, container):
    video = Video(write_video(tmp_path / name, moving(300), codec, 25, options=options, **container))
    assert video._timeline == scanned_in_full(video.path)
    assert len(list(video.frames_at(video.instants(3)))) == 3
    assert len(decoded) < 100
    read_at_random(video)
    assert video.seeks


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_every_instant_of_a_variable_frame_rate(tmp_path, name):
    starts = [0, *accumulate(random.Random(0).choices([10, 40, 700], k=69))]
    video = Video(write_video(tmp_path / name, moving(70), milliseconds=starts, options=X264))
    for start in starts:
        assert len(list(video.frames_at([start / 1000 - 0.003]))) == len(
            list(video.frames_at([start / 1000]))
        )
    assert video.seeks


def test_a_long_mp4_is_not_read_through(tmp_path):
    class Counted(io.BytesIO):
        total = 0

        def read(self, size=-1):
            self.total += len(content := super().read(size))
            return content

    options = {"g": "20", "preset": "ultrafast", "qp": "0"}
    content = write_video(tmp_path / "a.mp4", moving(300) * 10, fps=25, options=options).read_bytes()
    video = Video(tmp_path / "a.mp4", file := Counted(content))
    assert len(list(video._serve(deque(video.instants(3)), seeking=True))) == 3
    assert (video.duration, file.total < len(content) / 3) == (120, True)


def test_the_ends_of_an_mp4_give_its_times_with_sound_or_an_edit(tmp_path):
    late = write_with_sound(tmp_path / "late.mp4", moving(300), range(3000, 15000, 40), 20)
    whole = write_video(tmp_path / "whole.mp4", moving(300), fps=25, options=X264)
    with av.open(str(whole)) as source, av.open(str(trimmed := tmp_path / "trimmed.mp4"), "w") as file:
        track = file.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[:-1]:
            hidden = round(0.28 / packet.time_base)
            packet.stream, packet.pts, packet.dts = track, packet.pts - hidden, packet.dts - hidden
            file.mux(packet)
    for path, times in {late: (3, 12), trimmed: (0, 11.72)}.items():
        video = Video(path)
        assert video._timeline == scanned_in_full(path)
        assert (video.start, video.duration) == pytest.approx(times, abs=0.1)
        read_at_random(video)
        assert video.seeks


@pytest.mark.parametrize("kept", [30, 150, 298])
def test_a_long_mp4_that_is_cut_short_is_refused(tmp_path, kept):
    path = write_video(tmp_path / "a.mp4", moving(300), fps=25, options=X264, movflags="faststart")
    position, size = packet_places(path)[kept]
    path.write_bytes(path.read_bytes()[: position + size // 2])
    with pytest.raises(VideoError, match=rf"cut short, at {kept // 25 + (kept > 290)}\."):
        Video(path)


def test_false_keyframes_are_not_trusted(tmp_path):
    refreshed = write_video(tmp_path / "a.mp4", moving(200), options={"g": "20", "intra-refresh": "1"})
    lying = write_video(tmp_path / "b.mp4", moving(200), "mpeg4", options=MPEG | {"bf": "0"})
    true, false = (struct.pack(">10I", 1, *range(second, 200, 20)) for second in (21, 26))
    lying.write_bytes(lying.read_bytes().replace(true, false))
    for video in map(Video, [refreshed, lying]):
        read_at_random(video)
        assert not video.seeks


def test_damage_on_the_way_to_a_sample_is_still_reported(tmp_path):
    video = Video(wreck(write_video(tmp_path / "a.mp4", moving(300), options=X264), range(140, 160)))
    outcomes = [type(frame) for frame, _ in video.frames_or_errors_at([5, 15.5, 25])]
    assert [kind is VideoError for kind in outcomes] == [False, True, False]
    assert "20 of its frames cannot be decoded" in video.warnings[0]


def test_real_clips(data_root):
    for folder in ("msvd/videos", "msrvtt-mini/videos"):
        for video in map(Video, sorted((data_root / folder).iterdir())[:4]):
            assert video._timeline == scanned_in_full(video.path)
            assert len(list(video.frames_at(video.instants(3)))) == 3
            assert video.seeks
