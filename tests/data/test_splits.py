"""Dividing captioned videos into training, validation and test."""

import json

import pytest

import lfan
from lfan.data.config import DataConfig
from lfan.data.splits import read_splits
from lfan.runtime.errors import LfanError
from tests.builders import write


def splits_of(folder, rows, **settings):
    write(folder, "captions.csv", "video_id,split,caption\n" + "".join(f"{row},a cat\n" for row in rows))
    splits = read_splits(DataConfig(annotations="captions.csv", **settings), folder)
    return {split: [clip.video_id for clip in clips] for split, clips in splits.items()}


@pytest.mark.parametrize("files", [{"all.json": "abc"}, {"train_val.json": "ab", "test.json": "c"}])
def test_msrvtt_comes_as_one_file_or_two(tmp_path, files):
    split_of = {"a": "train", "b": "validate", "c": "test"}
    for name, ids in files.items():
        videos = [{"id": 0, "video_id": video, "split": split_of[video]} for video in ids]
        sentences = [{"sen_id": 0, "video_id": video, "caption": "a cat"} for video in ids]
        write(tmp_path, name, json.dumps({"info": {}, "videos": videos, "sentences": sentences}))
    splits = read_splits(DataConfig(annotations=list(files)), tmp_path)
    assert [[clip.video_id for clip in clips] for clips in splits.values()] == [["a"], ["b"], ["c"]]


def test_the_names_of_the_validation_split_are_one(tmp_path):
    splits = splits_of(
        tmp_path, ["a,Train", "b,val", "c,valid", "d,validate", "e,validation", "f,dev", "g,test"]
    )
    assert splits == {"train": ["a"], "validation": [*"bcdef"], "test": ["g"]}


def test_listed_splits_replace_those_of_the_annotations(tmp_path):
    write(tmp_path, "test.txt", "v08.mp4\r\n\r\n")
    lists = {"train": "v09..v10", "dev": "v11..v11", "test": "test.txt"}
    rows = [f"v{number:02},train" for number in range(7, 12)]
    assert splits_of(tmp_path, rows, splits=lists) == {
        "train": ["v09", "v10"],
        "validation": ["v11"],
        "test": ["v08"],
    }
    for train, message in [
        ("v08..v10", "two splits: 'v08'"),
        ("v9..v10", "no captions: 'v9'.*name 'v07'"),
        ("v10..v09", "must count upwards"),
        ("v0..v99999999999", "at most 1,000,000"),
    ]:
        with pytest.raises(LfanError, match=message):
            splits_of(tmp_path, rows, splits=lists | {"train": train})


def test_without_splits_a_seeded_one_is_drawn_by_video(tmp_path, caplog):
    rows = [f"v{number}," for number in range(40)] * 2
    with caplog.at_level("INFO", "lfan"):
        splits = splits_of(tmp_path, rows)
    assert "data.split_seed=0 drew one: 4 videos" in caplog.text
    assert [len(ids) for ids in splits.values()] == [32, 4, 4]
    assert set(splits_of(tmp_path, rows[::-1])["test"]) == set(splits["test"])
    assert splits_of(tmp_path, rows, split_seed=1)["test"] != splits["test"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (["a,train", "b,test"], "no video in the validation"),
        (["a,train", "b,val", "a,test"], "two splits: 'a'"),
        (["a,train", "b,val", "c,test", "d,"], "no split.*'d'"),
    ],
)
def test_unsound_splits_are_refused(tmp_path, rows, message):
    with pytest.raises(LfanError, match=message):
        splits_of(tmp_path, rows)


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("msrvtt-mini/videodatainfo.json", {"train": 650, "validation": 100, "test": 100}),
        ("sign/wlasl100/labels.tsv", {"train": 748, "validation": 165, "test": 100}),
    ],
)
def test_real_files_have_their_published_splits(data_root, name, sizes):
    assert lfan.inspect(data_root / name)["splits"] == sizes


def test_clip4captions_real_pickle_divides_into_msvds_splits(data_root):
    ranges = {"train": "vid1..vid1200", "val": "vid1201..vid1300", "test": "vid1301..vid1970"}
    splits = read_splits(DataConfig(annotations="msvd/raw-captions_mapped.pkl", splits=ranges), data_root)
    assert [sum(len(clip.captions) for clip in clips) for clips in splits.values()] == [48_774, 4_290, 27_763]
