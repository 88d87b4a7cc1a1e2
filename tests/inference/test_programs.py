"""What a program can hand to a Captioner, and what it gets back."""

import io
import itertools
import pickle
import sqlite3
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image

import lfan
from lfan.ranking.ranker import Candidate
from lfan.runtime.lanes import Pending
from lfan.video.excerpts import VideoPart
from tests.builders import frame_number, write_video
from tests.inference.scenes import numbered_scenes


class FrameNamer(lfan.Captioner):
    """Its caption is the numbers of three frames."""

    def __init__(self):
        self.batches = []

    def _read(self, clips):
        for number, clip in enumerate(clips):
            yield number, [frame for frame, times in clip.frames_at(clip.instants(3)) for _ in times]

    def _encode(self, frames):
        return Pending(lambda: " ".join(str(frame_number(frame)) for frame in frames))

    def _rank(self, batch):
        self.batches += [len(batch)] if batch else []
        return [[Candidate(text, (), -1.0, 0.5)] for text in batch]


@pytest.fixture
def namer():
    return FrameNamer()


@pytest.fixture
def clip(tmp_path):
    return write_video(tmp_path / "clip.mp4", numbered_scenes(30))


def test_every_form_of_a_video_gives_its_frames(namer, clip):
    frames, content = numbered_scenes(30), clip.read_bytes()
    stream = SimpleNamespace(read=io.BytesIO(content).read)
    arrays = [frames, np.stack(frames), torch.tensor(np.stack(frames)), [*map(Image.fromarray, frames)]]
    with clip.open("rb") as file:
        for video in [clip, str(clip), content, bytearray(content), file, file, stream, *arrays]:
            assert namer.caption(video) == "5 15 25"


def test_every_form_of_a_still_is_read_whatever_the_times(namer, tmp_path):
    picture = Image.fromarray(pixels := numbered_scenes(8)[7])
    picture.save(file := tmp_path / "a.jpg")
    picture.save(unnamed := tmp_path / "upload", "WEBP")
    for still in [picture, picture.convert("L"), pixels, file, unnamed, file.read_bytes()]:
        assert namer.caption(still) == namer.caption(still, start=3) == "7 7 7"


def test_a_range_is_cut_to_the_video(namer, clip):
    assert namer.caption(clip, start=1, end=1.6) == "11 13 15"
    assert namer.caption(clip, start=2.4) == namer.caption(clip, start=2.4, end=99) == "25 27 29"
    assert namer.segments(clip, start=1, end=1.6) == [lfan.Segment(1, 1.6, "11 13 15")]
    inside, outside = namer.caption_many([VideoPart(clip, 1, 1.6), VideoPart(clip, 100, 160)])
    assert (inside.caption, "outside its picture" in outside.error.reason) == ("11 13 15", True)
    with pytest.raises(lfan.VideoError, match="runs from 0 to 3 s"):
        namer.caption(clip, start=3)
    for times in [{"start": -1}, {"end": 0}, {"start": 2, "end": 1}, {"start": float("nan")}]:
        with pytest.raises(lfan.LfanError, match="start < end"):
            namer.caption_many([clip], **times)


@pytest.mark.parametrize(
    ("video", "reason"),
    [
        (None, "not a video"),
        (b"", "cannot be read as a video"),
        (b"\x89PNG and no more", "picture cannot be read"),
        (io.StringIO("text"), "mode 'rb'"),
        ([], "at least one frame"),
        (["a.jpg"], "Give a PIL picture"),
        (np.zeros((2, 8, 8, 3)), "float64"),
        (np.zeros((2, 3, 8, 8), np.uint8), r"shape \[3, 8, 8\]"),
        (Image.new("RGB", (0, 0)), "no pixels"),
    ],
)
def test_what_is_no_video_is_refused_with_a_reason(namer, video, reason):
    with pytest.raises(lfan.VideoError, match=reason):
        namer.caption(video)


def test_results_and_failures_come_in_order_and_in_batches(namer):
    frames = numbered_scenes(4)
    results = list(
        namer.caption_many([b"", frames[1], "gone.mp4", frames[2], frames[0] * 0, frames[3]], batch_size=3)
    )
    assert [each.caption for each in results] == [
        None,
        "1 1 1",
        None,
        "2 2 2",
        "the picture is blank",
        "3 3 3",
    ]
    assert namer.batches == [2, 1]
    assert results[1].as_json() == {"caption": "1 1 1", "confidence": 0.5, "keywords": []}
    assert results[5].as_json(2)["alternatives"] == [{"caption": "3 3 3", "score": -1}]
    assert results[4].as_json()["blank"] is True
    assert pickle.loads(pickle.dumps(results[2])).as_json()["error"].startswith("there is no such file")


def test_an_endless_source_is_read_only_a_little_ahead(namer):
    counter, frame = itertools.count(), numbered_scenes(1)[0]
    results = namer.caption_many((frame for _ in counter), batch_size=4)
    next(results)
    assert next(counter) == 4 + 2


def test_a_source_may_be_a_cursor_close_its_files_and_fail(namer, clip):
    def files(database):
        for (name,) in database.execute("select ? union all select ?", [str(clip)] * 2):
            with open(name, "rb") as file:  # noqa: PTH123
                yield file
        database.close()
        raise KeyError("the source broke")

    results = namer.caption_many(files(sqlite3.connect(":memory:")))
    assert [next(results).caption, next(results).caption] == ["5 15 25"] * 2
    with pytest.raises(KeyError, match="the source broke"):
        next(results)


def test_a_batch_gives_each_clip_the_caption_that_it_gets_alone(jolted, drawn):
    captioner, clips = lfan.Captioner.from_pretrained(jolted), sorted(drawn.glob("train*.mp4"))[:10]
    alone = [*map(captioner.caption, clips)]
    assert len(set(alone)) > 1
    results = list(captioner.caption_many(clips))
    assert [each.as_json() for each in results] == [{"caption": caption, "keywords": []} for caption in alone]


def test_segments_report_progress_and_can_be_cancelled(namer, clip):
    seen = []
    namer.segments(clip, progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)

    def cancel(done):
        if done >= 0.3:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        namer.segments(clip, progress=cancel)


def test_a_blank_shot_gets_no_cue(namer):
    black, grey = np.zeros((48, 64, 3), np.uint8), numbered_scenes(21)[20]
    assert namer.segments([black] * 50 + [grey] * 50) == [lfan.Segment(2, 4, "20 20 20")]
    assert namer.segments([black] * 50) == []
