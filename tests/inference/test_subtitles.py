import html
import tracemalloc
from itertools import pairwise

import av
import numpy as np
import pytest
import srt
import webvtt

import lfan
from lfan.inference.subtitles import WORD_JOINER, as_sentence, merge_repeats, readable
from lfan.video.pictures import Pictures
from lfan.video.reader import Video
from lfan.video.shots import find_spans
from tests.builders import numbered_frames, write_video

RED, GREEN, BLUE, WHITE = (230, 20, 20), (20, 120, 20), (20, 20, 230), (250, 250, 250)
AWKWARD = [
    "<script>alert(1)</script> & <i>",
    "00:00:01,000 --> 00:00:02,000",
    "=1+1",
    r"{\an8}a\Nb",
    "一\n\n二",
]


def shots(path, *colours_and_seconds, fps=10):
    frames = [
        np.full((48, 64, 3), colour, np.uint8)
        for colour, seconds in colours_and_seconds
        for _ in range(round(seconds * fps))
    ]
    return Video(write_video(path / "shots.mp4", frames, fps=fps))


def frames_of(path, **size):
    with av.open(str(path)) as file:
        return [frame.to_ndarray(format="rgb24", **size) for frame in file.decode(video=0)]


@pytest.mark.parametrize("fps", [1, 25])
def test_spans_start_at_cuts_and_long_shots_are_split(tmp_path, fps):
    video = shots(tmp_path, (RED, 3), (GREEN, 20), (BLUE, 2), fps=fps)
    assert np.allclose(find_spans(video), [(0, 3), (3, 13), (13, 23), (23, 25)])


def test_a_flash_or_a_dialogue_is_no_new_span(tmp_path):
    dialogue = [(RED, 2), (GREEN, 1), (RED, 2), (GREEN, 2), (WHITE, 0.2), (GREEN, 2), (BLUE, 3)]
    assert [start for start, _ in find_spans(shots(tmp_path, *dialogue))] == [0, 9.2]


def test_one_frame_is_one_span_and_days_are_refused(tmp_path):
    video = shots(tmp_path, (RED, 0.1))
    assert find_spans(video) == [(0, pytest.approx(0.1))]
    days = write_video(tmp_path / "days.mkv", numbered_frames(2), milliseconds=[0, 25 * 3600 * 1000])
    with pytest.raises(lfan.VideoError, match="24 hours"):
        find_spans(Video(days))


def test_a_shot_gets_the_caption_that_it_gets_as_a_file(jolted, drawn, tmp_path, monkeypatch):
    lossless = {"codec": "ffv1", "fps": 6, "prepare": lambda stream: setattr(stream, "pix_fmt", "bgr0")}
    clips = [frames_of(path) for path in sorted(drawn.glob("train*.mp4"))]
    captioner = lfan.Captioner.from_pretrained(jolted)
    alone = [captioner.caption(write_video(tmp_path / "one.mkv", clip, **lossless)) for clip in clips]
    assert len(set(alone)) > 1
    spans = list(pairwise(range(0, 2 * len(clips) + 1, 2)))
    monkeypatch.setattr("lfan.inference.captioner.find_spans", lambda *_: spans)
    joined = write_video(tmp_path / "all.mkv", np.concatenate(clips), **lossless)
    expected = merge_repeats(lfan.Segment(*span, text) for span, text in zip(spans, alone, strict=True))
    assert captioner.segments(joined) == expected


def test_features_find_a_cut_that_colours_miss_and_drop_one_that_they_invent(tmp_path):
    def frame(colour, marked):
        pixels = np.full((48, 64, 3), colour, np.uint8)
        pixels[:, :32] = 255 - pixels[:, :32]
        if marked:  # the same colours on the other sides, and a little of a new one
            pixels = pixels[:, ::-1].copy()
            pixels[:4] = 128
        return pixels

    scenes = [(RED, False), (RED, True), (GREEN, True), (BLUE, True), (WHITE, True)]
    video = Pictures(tmp_path, [picture for scene in scenes for picture in [frame(*scene)] * 125])
    angles = iter([0, 1.5, 2, 2.01, 2.5])

    def embed(_):
        return np.array([np.cos(angle := next(angles)), np.sin(angle)])

    assert [start for start, _ in find_spans(video)] == [0, 10, 15, 20]
    assert [start for start, _ in find_spans(video, embed)] == [0, 5, 10, 20]


def test_only_bare_captions_become_sentences():
    bare = {
        "a man's dog": "A man's dog.",
        "élan vital": "Élan vital.",
        "кот спит": "Кот спит.",
        "2 cats": "2 cats.",
    }
    assert {caption: as_sentence(caption) for caption in bare} == bare
    for caption in ["", "iPhone on a desk", "es regnet .", "why?", "一个人在看tv", "قطة نائمة", "კატა"]:
        assert as_sentence(caption) == caption


def test_cues_last_long_enough_to_be_read():
    def times(*spans):
        cues = readable(lfan.Segment(start, end, "x" * 59) for start, end in spans)  # three seconds each
        return [(cue.start, cue.end) for cue in cues]

    assert times((0, 1), (5, 9)) == [(0, 3), (5, 9)]
    assert times((0, 2), (2, 9)) == [(0, 3), (3, 9)]
    assert times((0, 1.5), (1.5, 3), (3, 9)) == [(0, 2.25), (2.25, 5.25), (5.25, 9)]
    assert times((0, 8), (8, 9)) == [(0, 6), (6, 9)]


@pytest.mark.parametrize("seed", range(5))
def test_sentences_leave_no_shot_out_and_each_begins_by_the_middle_of_its_shot(seed):
    edges = np.random.default_rng(seed).uniform(1.25, 2.5, 9).cumsum().round(2)
    shots = [lfan.Segment(*span, f"shot {at} " + "x" * 60) for at, span in enumerate(pairwise(edges))]
    cues = list(srt.parse(lfan.to_srt(shots, sentences=True)))
    assert [cue.content for cue in cues] == [as_sentence(shot.caption) for shot in shots]
    assert all(cue.start < cue.end <= following.start for cue, following in pairwise(cues))
    for cue, shot in zip(cues, shots, strict=True):
        assert shot.start - 1e-3 <= cue.start.total_seconds() <= (shot.start + shot.end) / 2 + 1e-3


def test_only_neighbouring_repeats_merge():
    merged = merge_repeats(lfan.Segment(at, at + 1, text) for at, text in enumerate("aaba"))
    assert merged == [lfan.Segment(0, 2, "a"), lfan.Segment(2, 3, "b"), lfan.Segment(3, 4, "a")]


def test_other_parsers_read_the_times_and_the_text(tmp_path):
    segments = [lfan.Segment(at * 1234.567, at * 1234.567 + 59.9996, text) for at, text in enumerate(AWKWARD)]
    times = [(cue.start, cue.end) for cue in segments]
    texts = [" ".join(text.split()) for text in AWKWARD]

    cues = list(srt.parse(lfan.to_srt(segments)))
    assert np.allclose(
        [(cue.start.total_seconds(), cue.end.total_seconds()) for cue in cues], times, atol=1e-3
    )
    assert [cue.content.replace(WORD_JOINER, "") for cue in cues] == texts
    assert [html.unescape(cue.text) for cue in webvtt.from_string(lfan.to_vtt(segments))] == texts

    # FFmpeg obeys markup, as players do, so it would drop whatever it took for a tag.
    for name, write in {"a.srt": lfan.to_srt, "a.vtt": lfan.to_vtt}.items():
        (tmp_path / name).write_text(write(segments[:3]), encoding="utf-8")
        with av.open(str(tmp_path / name)) as file:
            packets = [packet for packet in file.demux() if packet.size]
            shown = [line.ass.decode().split(",", 8)[-1] for packet in packets for line in packet.decode()]
            starts = [float(packet.pts * packet.time_base) for packet in packets]
        assert [text.replace(WORD_JOINER, "") for text in shown] == texts[:3]
        assert starts == pytest.approx([start for start, _ in times[:3]])


def test_finding_shots_holds_no_frames(tmp_path):
    def peak(repeats):
        video = shots(tmp_path, *[(RED, 5), (GREEN, 5)] * repeats)
        tracemalloc.start()
        find_spans(video)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak(10) < 1.3 * peak(2)


def test_cues_start_at_the_joins_of_ten_real_clips(data_root, tmp_path):
    files = sorted((data_root / "msvd/videos").glob("*.avi"))[:10]
    clips = [frames_of(file, width=160, height=96)[::3] for file in files]
    spans = find_spans(Video(write_video(tmp_path / "ten.mp4", np.concatenate(clips), fps=10)))
    joins = np.cumsum([len(clip) / 10 for clip in clips[:-1]])
    assert sum(min(abs(start - join) for start, _ in spans) <= 0.5 for join in joins) >= 8
    assert len(spans) <= 40
