"""Timed captions, from one long file to a report."""

import json

import av
import numpy as np
import pytest
import yaml

import lfan
from lfan.data.config import DataConfig
from lfan.data.splits import read_splits
from lfan.runtime.errors import LfanError
from tests.builders import dataset_of, write_video

SECONDS = 2  # of each drawn clip


@pytest.fixture
def film(drawn, drawn_rows, tmp_path):
    """The drawn clips end to end, and a way to write rows that time them. That returns the overrides."""
    frames = []
    for row in drawn_rows:
        with av.open(drawn / f"{row['video_id']}.mp4") as file:
            frames += [frame.to_ndarray(format="rgb24") for frame in file.decode()]
    write_video(
        tmp_path / "videos/film.mkv", frames, "ffv1", fps=6, prepare=lambda it: setattr(it, "pix_fmt", "bgr0")
    )
    rows = [
        row | {"video_id": "film", "start": SECONDS * place, "end": SECONDS * (place + 1)}
        for place, row in enumerate(drawn_rows)
    ]

    def write(change=lambda rows: rows):
        (tmp_path / "timed.json").write_text(json.dumps(change(rows)))
        return [
            f"data.annotations={tmp_path / 'timed.json'}",
            f"data.videos={tmp_path / 'videos'}",
            "data.store=null",
        ]

    return write


def test_spans_train_evaluate_and_report_as_the_files_that_they_were_joined_from(
    film, experiment, trained, tmp_path
):
    result = lfan.train(experiment, film(), out=tmp_path / "run", meteor=False)
    assert list(result.test.captions) == [f"film@{start}-{start + 2}" for start in range(50, 60, 2)]
    assert list(result.test.captions.values()) == list(trained.test.captions.values())
    timed, files = (dataset_of(each.run, "test") for each in (result, trained))
    for span, file in zip(timed.splits["test"], files.splits["test"], strict=True):
        for name, features in files.reader.read(file.store_id).items():
            np.testing.assert_array_equal(timed.reader.read(span.store_id)[name].values, features.values)

    assert lfan.evaluate(result.run, overrides=["data.videos=null"], meteor=False) == result.test
    scored = lfan.score(result.run / "predictions/test.json", tmp_path / "timed.json", meteor=False)
    assert scored["CIDEr"] == result.test.scores["CIDEr"]
    assert (
        lfan.report(result.run).read_text().count("data:image/webp")
        == 5 * yaml.safe_load(experiment.read_text())["recipe"]["frames"]
    )


def test_a_test_span_inside_a_training_span_is_a_leak(film, experiment, tmp_path):
    overrides = film(lambda rows: [*rows, rows[-1] | {"start": 0.5, "end": 1.5}])
    with pytest.raises(LfanError, match=r"'film@0\.5-1\.5 \(as film@0-2\)'"):
        lfan.train(experiment, overrides, out=tmp_path / "run")


def test_drawn_splits_keep_a_recordings_spans_together(tmp_path):
    rows = [f"talk{file},{start},{start + 1},a caption" for file in range(10) for start in range(5)]
    (tmp_path / "timed.csv").write_text("\n".join(["video_id,start,end,caption", *rows]))
    splits = read_splits(DataConfig(annotations="timed.csv"), tmp_path)
    assert [(len(clips), len({clip.file_stem for clip in clips})) for clips in splits.values()] == [
        (40, 8),
        (5, 1),
        (5, 1),
    ]
    listed = {"train": "talk0..talk6", "validation": "talk7..talk7", "test": "talk8..talk9"}
    splits = read_splits(DataConfig(annotations="timed.csv", splits=listed), tmp_path)
    assert list(map(len, splits.values())) == [35, 5, 10]
