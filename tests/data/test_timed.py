import json

import numpy as np
import pytest

import lfan
from lfan.data.clips import group_by_video
from lfan.data.config import DataConfig
from lfan.data.formats.records import read_annotations, read_records
from lfan.data.matching import match_files
from lfan.data.plan import DataPlan
from lfan.runtime.errors import LfanError
from lfan.video.excerpts import VideoPart
from tests.builders import write, write_video

SPANS = [[0, 1.5], [61.25, 3700]]
TEXTS = ["he cuts it", "salt & oil, 1 < 2"]
STEPS = list(zip(SPANS, TEXTS, strict=True))
ROWS = 'talk,{},{},he cuts it\ntalk,{},{},"salt & oil, 1 < 2"\n'
LAYOUTS = {
    "seconds.csv": "video_id,start,end,caption\n" + ROWS.format("0.0", "1.50", 61.25, 3700),
    "clock.csv": "file,Start Time,End Time,text\n" + ROWS.format("0:00", "00:01.5", "1:01.25", "1:01:40"),
    "milliseconds.csv": "id,start_ms,end_ms,caption\n" + ROWS.format(0, 1500, 61250, 3700000),
    "units.csv": "id,Begin (s),Stop (s),caption\n" + ROWS.format("0s", "1.5 s", "61.2500001", "3.7e3"),
    "commas.csv": "id;start;end;caption\ntalk;0;1,5;he cuts it\ntalk;00:01:01,250;3700;salt & oil, 1 < 2\n",
    "pairs.csv": "id,segment,caption\n" + ROWS.format('"[0', ' 1.5]"', '"[61.25', ' 3700]"'),
    "own-ids.jsonl": "\n".join(
        json.dumps({"clip_id": f"c{end}", "path": "v/talk.mp4", "start": start, "end": end, "caption": text})
        for (start, end), text in STEPS
    ),
    "activitynet.json": json.dumps({"talk": {"duration": 4000, "timestamps": SPANS, "sentences": TEXTS}}),
    "activitynet.jsonl": json.dumps({"video_id": "talk", "timestamps": SPANS, "sentences": TEXTS}),
    "panda.csv": "videoID,url,timestamp,caption\n"
    f"talk,u,\"[['0:00:00.000', '0:00:01.500'], ['0:01:01.250', '1:01:40.000']]\",\"{TEXTS}\"\n",
    "tuples.tsv": f"id\tspans\tcaptions\ntalk\t{[*map(tuple, SPANS)]}\t{TEXTS}\n",
    "tvc.jsonl": "\n".join(
        json.dumps({"vid_name": "talk", "ts": at, "clip_id": n, "descs": [{"desc": text, "desc_id": n}]})
        for n, (at, text) in enumerate(STEPS)
    ),
    "nested.json": json.dumps(
        [{"id": "talk", "steps": [{"id": 7, "start": a, "end": b, "text": text} for (a, b), text in STEPS]}]
    ),
    "open-sora-plan.json": json.dumps(
        [{"path": "talk.mp4", "cut": [4 * a, 4 * b], "fps": 4, "cap": [text]} for (a, b), text in STEPS]
    ),
    "results.json": json.dumps({"results": {"talk": [{"timestamp": at, "sentence": s} for at, s in STEPS]}}),
    "youcook2.json": json.dumps(
        {"database": {"talk": {"annotations": [{"id": 0, "segment": at, "sentence": s} for at, s in STEPS]}}}
    ),
    "durations.csv": "id,start,duration,caption\n" + ROWS.format(0, 1.5, 61.25, 3638.75),
    "columns.txt": "".join(f"talk\t{start}\t{end}\t{text}\n" for (start, end), text in STEPS),
    "charades.txt": "".join(f"talk {start} {end}##{text}\n" for (start, end), text in STEPS),
    "talk.srt": "1\r\n00:00:00,000 --> 00:00:01,500\r\n<i>he cuts</i>\r\nit\r\n\r\n"
    "2\r\n00:01:01,250 --> 01:01:40,000\r\n{\\an8}salt & oil, 1 < 2",
    "talk.mp4.vtt": "\ufeffWEBVTT\n\nNOTE a remark\n\n00:00.000 --> 00:01.500 line:0\n<v Cook>he cuts\nit\n\n"
    "second\n01:01.250 --> 01:01:40.000\nsalt &amp; oil, 1 &lt; 2\n",
}


def clips_of(folder, name, text):
    return group_by_video(read_records(write(folder, name, text)))


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_timed_layout_gives_the_same_clips(tmp_path, name):
    clips = clips_of(tmp_path, name, LAYOUTS[name])
    assert [(c.video_id, c.store_id, c.file_stem, c.interval, c.captions) for c in clips] == [
        ("talk@0-1.5", "talk@0-1.5", "talk", (0, 1.5), TEXTS[:1]),
        ("talk@61.25-3700", "talk@61.25-3700", "talk", (61.25, 3700), TEXTS[1:]),
    ]


def test_one_span_is_one_clip_and_a_row_with_no_times_is_the_whole_video(tmp_path, caplog):
    text = "id,start,end,caption\na,1,2,one\na,0:01,2.0,two\na,,,three\na,5,5,four\nb,-1,-1,five\n"
    clips = clips_of(tmp_path, "a.csv", text)
    assert [(clip.store_id, clip.captions) for clip in clips] == [
        ("a@1-2", ["one", "two"]),
        ("a", ["three"]),
        ("b", ["five"]),
    ]
    assert "1 captions do not end after they start: 'a@5-5'" in caplog.text


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("video_id,url,start time,end time", "video0,u,137.72,149.44", ("video0", "video0")),
        ("videoID,start,end", "G9z_000179_000189,179,189", ("G9z_000179_000189", "G9z_000179_000189")),
        ("clip_id,start,end", "c1,5,9", ("c1", "c1")),
        ("video_id,path,start,end", "source,cut/c1.mp4,5,9", ("source", "c1")),
    ],
)
def test_without_the_videos_times_that_may_describe_cut_clips_are_set_aside_with_a_note(
    tmp_path, header, row, expected
):
    annotations = read_annotations(write(tmp_path, "a.csv", f"{header},caption\n{row},a cat\n{row},a pet\n"))
    (clip,) = group_by_video(annotations.records)
    assert (clip.video_id, clip.store_id) == expected
    assert "cut already" in annotations.notes[0]


@pytest.mark.parametrize(
    ("url", "span", "seconds", "expected"),
    [
        ("url", "6,8", 10, "a@6-8"),
        ("url", "8,13", 10, "a@8-13"),  # it runs past the end
        ("url", "6,8", 2, "a"),
        ("url", "60,62", 5, "a"),  # cut at a keyframe
        ("url", "0,10", 10, "a"),
        ("remark", "6,8", 10, "a@6-8"),
        ("remark", "6,8", 2, "a"),
        ("remark", "1,4", 3, "a"),
        ("remark", "0,10", 10, "a@0-10"),
        ("remark", "6000,8000", 10, "a@6000-8000"),  # in the wrong unit, which reading refuses
    ],
)
def test_a_videos_length_decides_whether_its_one_span_is_cut_out(tmp_path, url, span, seconds, expected):
    write_video(tmp_path / "videos/a.mp4", np.zeros((2 * seconds, 16, 16, 3), np.uint8), fps=2)
    path = write(tmp_path, "a.csv", f"video_id,{url},start,end,caption\na,u,{span},a cat\n")
    data = DataConfig(annotations={"test": "a.csv"}, videos="videos")
    plan = DataPlan(data, None, tmp_path, tmp_path, ["test"])
    (clip,) = plan.manifest().splits["test"]
    assert (clip.store_id, clip.file_id) == (expected, "a")
    assert isinstance(plan.supply.sources([clip])[expected], VideoPart) == ("@" in expected)
    assert [clip.video_id] == lfan.inspect(path)["first_ids"]


def test_without_its_video_a_lone_span_is_what_the_features_hold(tmp_path):
    clips = clips_of(tmp_path, "a.csv", "video_id,url,start,end,caption\na,u,6,8,a cat\n")
    for stored in ("a", "a@6-8"):
        assert [clip.store_id for clip in match_files(clips, [stored, "a@1-2"], {})[0]] == [stored]


def test_a_file_with_another_span_in_another_table_is_not_cut(tmp_path):
    tables = (write(tmp_path, f"{at}.csv", f"id,url,start,end,caption\na,u,{at},9,x\n") for at in (1, 5))
    clips = group_by_video(record for table in tables for record in read_records(table))
    assert [clip.store_id for clip in clips] == ["a@1-9", "a@5-9"]


@pytest.mark.parametrize("header", ["vid\tyid\tstart\tend\traw-text", "id\tsource\tbegin\tstop\tcaption"])
@pytest.mark.parametrize("colon", ":%")
def test_files_that_are_named_after_their_times_are_not_cut_again(tmp_path, header, colon):
    name = "a-b-00:00:01.000-00:00:03.500"
    clips = clips_of(tmp_path, "a.tsv", f"{header}\n{name}\ta-b\t00:00:01.000\t00:00:03.500\ta cat\n")
    (clip,), _ = match_files(clips, [name.replace(":", colon)], {})
    assert (clip.video_id, clip.interval, clip.lone_span, clip.captions) == (name, None, None, ["a cat"])


def test_didemos_chunks_include_their_end_and_follow_most_annotators(tmp_path):
    answers = [[[0, 0]] * 4, [[1, 2], [3, 4], [3, 4], [3, 3]]]
    rows = [{"video": "1@N0_2.mov", "description": "x", "times": each, "num_segments": 6} for each in answers]
    clips = clips_of(tmp_path, "a.json", json.dumps(rows))
    assert [(clip.file_id, clip.interval) for clip in clips] == [("1@N0_2", (0, 5)), ("1@N0_2", (15, 25))]


def test_dates_and_captions_of_digits_are_not_spans(tmp_path):
    dated = "id,start_time,end_time,caption\na,2024-01-05 10:00,2024-01-05 10:02,1 2 3\n"
    for name, text in [("a.csv", dated), ("a.txt", "a 1 2 3\n")]:
        assert [(clip.store_id, *clip.captions) for clip in clips_of(tmp_path, name, text)] == [
            ("a", "1 2 3")
        ]


def test_youcook2_gives_its_splits(tmp_path):
    steps = [{"id": 0, "segment": [0, 4], "sentence": "stir"}]
    videos = {name: {"subset": name, "video_url": "u", "annotations": steps} for name in ("training", "val")}
    clips = clips_of(tmp_path, "a.json", json.dumps({"database": videos}))
    assert [(clip.video_id, clip.split) for clip in clips] == [
        ("training@0-4", "train"),
        ("val@0-4", "validation"),
    ]


def test_a_folder_of_subtitles_is_read_whole(tmp_path):
    for name in ("train/a.srt", "test/a.SRT", "test/._a.srt", "dev/b.srt"):
        write(tmp_path, name, "1\n00:00:01,000 --> 00:00:02,000\nhello\n")
    assert [(clip.video_id, clip.split) for clip in group_by_video(read_records(tmp_path))] == [
        ("b@1-2", "validation"),
        ("test/a@1-2", "test"),
        ("train/a@1-2", "train"),
    ]
    assert lfan.inspect(tmp_path)["notes"] == ["3 clips are timed spans of 3 files."]
    write(tmp_path, "dev/b.vtt", "WEBVTT\n")
    with pytest.raises(LfanError, match="two formats"):
        read_records(tmp_path)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "id,start,end,caption\na,1,,x\n", "line 2: it has only one of"),
        ("a.csv", "id;start;end;caption\na;0;1,500;x\n", "line 2: '1,500' is not a time"),
        ("a.csv", "id;start;end;caption\na;0;2,5;x\na;3;1.200;y\n", "line 3: .*different decimal marks"),
        ("a.csv", "id,start,end,caption\na,0,inf,x\n", "'inf' is not a time"),
        ("a.csv", "id,start,end,caption\na,-3,2,x\n", "negative"),
        ("a.csv", "id,start_frame,end_frame,caption\na,0,9,x\na,9,20,y\n", "line 3.*in frames"),
        ("a.txt", "a 0 1##x\na 2##y\n", "line 2: expected id, start, end, caption"),
        ("a.json", '{"a": {"timestamps": [[0, 1]], "sentences": ["x", "y"]}}', "the same length"),
        ("a.json", '[{"id": "a", "times": [[0, 1], [0, 2]], "caption": "x"}]', "2 spans for 1 captions"),
        ("a.json", '{"a": {"timestamps": [[0, 1], [2]], "sentences": ["x", "y"]}}', "unexpected layout"),
        ("a.srt", "1\n00:00:01,000 --> 00:00:02,000\nx\n\n2\n00:03 --> soon\ny\n", "line 6: expected times"),
        (
            "a.srt",
            "1\n00:00:01,000 --> 00:00:02,000\nx\n\n00:00:03,000 - 00:00:04,000\ny",
            "line 5: expected",
        ),
        ("a.vtt", "WEBVTT\n\n00:01.000 --> 00:02.000\nx\n\n3 --> 4\ny\n", "line 6: expected times"),
        pytest.param("a.srt", "0:01 --> 0:02\n" + "1" * 30_000, "over the limit", id="digits"),
        ("a.vtt", "00:01.000 --> 00:02.000\nx\n", "not valid WebVTT"),
    ],
)
def test_faulty_times_are_refused(tmp_path, name, text, message):
    with pytest.raises(LfanError, match=f"{name}.*{message}"):
        read_records(write(tmp_path, name, text))


@pytest.mark.parametrize(
    ("name", "videos", "captions"), [("activitynet", 10_006, 37_410), ("youcook2", 1_326, 10_285)]
)
def test_real_timed_files_have_their_counts(data_root, name, videos, captions):
    records = read_records(data_root / f"more-captions/{name}_train.json")
    assert (len({record.video_id for record in records}), len(records)) == (videos, captions)
    assert all(record.interval for record in records)
