import json
import unicodedata
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest

from lfan.data.clips import group_by_video
from lfan.data.formats.records import read_records
from lfan.data.matching import match_files
from lfan.runtime.errors import LfanError
from lfan.video.discovery import find_videos


@pytest.fixture
def clips_of(tmp_path):
    def read(*tables, header="path,caption"):
        records = []
        for number, rows in enumerate(tables):
            path = tmp_path / f"{number}.csv"
            path.write_text(header + "\n" + "".join(f"{row},a cat\n" for row in rows), encoding="utf-8")
            records += read_records(path)
        return group_by_video(records)

    return read


def stems(clips, files, id_map=None):
    found, missing = match_files(clips, files, id_map or {})
    return [clip.store_id for clip in found], missing


@pytest.mark.parametrize(
    "tables",
    [
        [["cats/1.mp4", "dogs/1.mp4", "dogs/2.mp4"]],
        [["./cats/1.mp4"], ["dogs\\1.MP4", "dogs/2.mp4", "dogs/1"]],
        [["/data/pets/cats/1.mp4", "/data/pets/dogs/1.mp4", "/data/pets/dogs/2.mp4"]],
        [["D:\\pets\\cats\\1.mp4", "D:\\pets\\dogs\\1.mp4", "D:\\pets\\dogs\\2.mp4"]],
    ],
)
def test_paths_are_ids_only_where_stems_collide(clips_of, tables):
    clips = clips_of(*tables)
    assert [clip.video_id for clip in clips] == ["cats/1", "dogs/1", "2"]
    assert stems(clips, ["dogs/1", "2", "cats/1"]) == (["cats/1", "dogs/1", "2"], [])


@pytest.mark.parametrize(
    ("paths", "files", "expected"),
    [
        (["dogs/1.mp4"], ["cats/1", "dogs/1"], (["dogs/1"], [])),
        (["birds/1.mp4"], ["cats/1", "dogs/1"], ([], ["1"])),
        (["v/cats/1.mp4", "v/1.mp4"], ["1", "cats/1"], (["cats/1", "1"], [])),
        (["cats/1.mp4", "dogs/1.mp4"], ["v/cats/1", "v/dogs/1"], (["v/cats/1", "v/dogs/1"], [])),
        (["cats/1.mp4", "dogs/1.mp4"], {"1": Path("v/dogs/1.mp4")}, (["1"], ["cats/1"])),
        (["moved/1.mp4"], {"1": Path("v/1.mp4")}, (["1"], [])),
    ],
)
def test_either_side_may_have_more_folders(clips_of, paths, files, expected):
    assert stems(clips_of(paths), files) == expected


def test_an_ambiguous_name_is_refused_with_its_candidates(clips_of):
    with pytest.raises(LfanError, match="'1' could be any of 'cats/1', 'dogs/1'"):
        stems(clips_of(["1.mp4"]), ["cats/1", "dogs/1"])
    assert stems(clips_of(["1.mp4"]), ["cats/1", "dogs/1"], {"1": "dogs/1"}) == (["dogs/1"], [])
    with pytest.raises(LfanError, match="both 'cats/1' and 'dogs/1'"):
        stems(clips_of(["cats/1.mp4", "dogs/1.mp4"]), ["1"])
    with pytest.raises(LfanError, match="'1' could be any of 'cats/1', 'dogs/1'"):
        clips_of([",cats/1.mp4", ",dogs/1.mp4", "1,"], header="video_id,path,caption")


def test_two_caption_files_may_start_a_path_from_different_folders(clips_of):
    (clip,) = clips_of(["clips/a.mp4"], ["a.mp4"])
    assert (clip.video_id, len(clip.captions)) == ("a", 2)
    with pytest.raises(LfanError, match="both 'clips/a' and 'a'"):
        stems(clips_of(["clips/a.mp4", "a.mp4"]), ["a"])


def test_rows_keep_their_own_ids_where_stems_collide(clips_of):
    clips = clips_of(["a,cats/1.mp4", "b,dogs/1.mp4"], header="video_id,path,caption")
    assert [(clip.video_id, clip.file_stem) for clip in clips] == [("a", "cats/1"), ("b", "dogs/1")]


@pytest.mark.parametrize(("typed", "on_disk"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_both_spellings_of_an_accent_are_one_id(clips_of, typed, on_disk):
    name, file = (unicodedata.normalize(form, "café") for form in (typed, on_disk))
    clips = clips_of([name, file])
    assert [(clip.video_id, len(clip.captions)) for clip in clips] == [(name, 2)]
    assert stems(clips, [file]) == ([file], [])
    assert stems(clips, ["v1"], {file: "v1"}) == (["v1"], [])


def test_a_timed_clip_needs_its_file_or_its_own_features(clips_of):
    clips = clips_of(["talk,0,1.5", "talk,1.5,4"], header="id,start,end,caption")
    assert stems(clips, ["talk"]) == (["talk@0-1.5", "talk@1.5-4"], [])
    assert stems(clips, ["talk@1.5-4"]) == (["talk@1.5-4"], ["talk@0-1.5"])
    assert stems(clips, ["v1"], {"talk": "v1"}) == (["v1@0-1.5", "v1@1.5-4"], [])
    assert stems(clips, ["v1@0-1.5"], {"talk": "v1"}) == (["v1@0-1.5"], ["talk@1.5-4"])


def test_a_videofolder_gives_its_splits_and_tells_its_files_apart(tmp_path):
    for split in ("train", "validation", "test"):
        (tmp_path / split).mkdir()
    (tmp_path / "train/metadata.csv").write_text("file_name,text\n1.mp4,a cat\nmore/2.mp4,a cow\n")
    (tmp_path / "validation/metadata.jsonl").write_text(json.dumps({"file_name": "1.mp4", "text": "a dog"}))
    table = pyarrow.table({"file_name": ["1.mp4"], "text": ["a hen"]})
    pyarrow.parquet.write_table(table, tmp_path / "test/metadata.parquet")

    clips = group_by_video(read_records(tmp_path))
    assert [(clip.video_id, clip.split, *clip.captions) for clip in clips] == [
        ("test/1", "test", "a hen"),
        ("train/1", "train", "a cat"),
        ("2", "train", "a cow"),
        ("validation/1", "validation", "a dog"),
    ]
    for name in ["train/1", "validation/1", "test/1", "train/more/2"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / f"{name}.mp4").write_text(name)
    files = find_videos(tmp_path)
    assert stems(clips, files) == ([clip.video_id for clip in clips], [])
    assert stems(group_by_video(read_records(tmp_path / "test/metadata.parquet")), files) == (["test/1"], [])
