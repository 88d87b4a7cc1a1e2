"""Files whose timestamps don't simply count up from zero."""

import av
import pytest

import lfan
from lfan.video.excerpts import VideoPart, open_clip
from lfan.video.reader import Video
from tests.builders import frame_number, numbered_frames, write_video
from tests.inference.scenes import numbered_scenes
from tests.video.files import sampled, write_with_sound

EVEN = [2, 7, 12, 17, 22, 27]  # six samples of 30 frames


@pytest.mark.parametrize(
    ("name", "options", "starts"),
    [
        ("a.ts", {"bf": "0"}, (0, 3600, 7200)),
        ("a.ts", {"bf": "0"}, (0, 0, 0)),
        ("a.ts", {"bf": "3", "b_strategy": "0"}, (500, 3600, 20)),
        ("a.mpg", {"bf": "0", "x264-params": "nal-hrd=cbr", "b": "200k", "bufsize": "200k"}, (0, 3600, 0)),
        ("a.mkv", {"bf": "3", "b_strategy": "0"}, (0, 0)),
    ],
)
def test_joined_recordings_play_on_whatever_their_clocks(tmp_path, name, options, starts):
    path, recordings = tmp_path / name, []
    for number, start in enumerate(starts):
        frames, times = numbered_frames(30)[10 * number :][:10], range(start * 1000, start * 1000 + 1000, 100)
        recordings.append(write_video(path, frames, milliseconds=times, options=options).read_bytes())
    path.write_bytes(b"".join(recordings))
    video, count = Video(path), 10 * len(starts)
    assert video.duration == pytest.approx(len(starts), abs=0.1)
    shown = video.frames_at(number / 10 + 0.05 for number in range(count))
    assert [frame_number(frame) for frame, _ in shown] == list(range(count))


@pytest.mark.parametrize(
    ("name", "codec", "pause"),
    [("a.mp4", "libx264", 60), ("a.webm", "libvpx-vp9", 60), ("a.ts", "libx264", 8)],
)
def test_a_real_pause_stays_a_pause(tmp_path, name, codec, pause):
    times = [0, 100, 200, 1000 * pause, 1000 * pause + 100]
    path = write_video(tmp_path / name, numbered_frames(5), codec, milliseconds=times, options={"bf": "0"})
    assert Video(path).duration == pytest.approx(pause + 0.2, abs=0.11)
    assert sampled(path, 4) == [2] * 4


def test_a_long_pause_in_a_broadcast_is_real_if_the_sound_goes_on(tmp_path):
    path = write_with_sound(tmp_path / "a.ts", numbered_frames(4), [0, 100, 20_000, 20_100], 20)
    assert sampled(path, 4) == [1] * 4


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.ts", "libx264", {"sc_threshold": "0", "bf": "0"}),
        ("a.ts", "libx264", {"sc_threshold": "0", "bf": "2", "b_strategy": "0"}),
        ("a.ts", "mpeg2video", {"sc_threshold": "1000000", "qmax": "2"}),
        ("a.mkv", "mpeg4", {"sc_threshold": "1000000", "qmax": "2"}),
        ("a.webm", "libvpx-vp9", {"lossless": "1", "keyint_min": "18"}),
    ],
)
def test_a_cut_between_keyframes_begins_at_the_first_whole_frame(tmp_path, name, codec, options):
    whole = write_video(tmp_path / "whole" / name, numbered_frames(30), codec, options=options | {"g": "18"})
    with av.open(str(whole)) as source, av.open(str(tmp_path / name), "w") as cut:
        track = cut.add_stream_from_template(source.streams.video[0])
        for packet in list(source.demux())[4:-1]:
            packet.stream = track
            cut.mux(packet)
    video = Video(tmp_path / name)
    assert video.duration == pytest.approx(1.2, abs=0.01)
    assert (sampled(video, 6), video.warnings) == ([19, 21, 23, 25, 27, 29], ())


@pytest.mark.parametrize("name", ["a.mkv", "a.mp4", "a.ts"])
def test_parts_and_subtitles_are_on_the_players_clock(tmp_path, jolted, name):
    path = write_with_sound(tmp_path / name, numbered_scenes(30), range(3000, 6000, 100), 6)
    assert sampled(path, 6) == EVEN
    assert sampled(open_clip(VideoPart(path, 4, 5)), 2) == [12, 17]
    with pytest.raises(lfan.VideoError, match="outside its picture"):
        open_clip(VideoPart(path, 0, 2))
    cues = lfan.Captioner.from_pretrained(jolted).segments(path)
    assert (cues[0].start, cues[-1].end) == pytest.approx((3, 6), abs=0.03)
