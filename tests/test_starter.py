"""The models that ship in the package."""

import json
import shutil

import h5py
import pytest

import lfan
from lfan.data.formats.records import as_prediction_list
from lfan.io.files import write_json
from lfan.runs.building import restore_captioner
from lfan.runs.pretrained import STARTERS, load_model
from lfan.structures import Features


@pytest.fixture(scope="module")
def starter(siglip):
    return lfan.Captioner.from_pretrained()


@pytest.fixture
def annotations(data_root):
    return data_root / "msrvtt-mini/videodatainfo.json"


def videos_in(annotations, *splits):
    return [it["video_id"] for it in json.loads(annotations.read_text())["videos"] if it["split"] in splits]


def cider(names, captions, annotations, folder):
    write_json(folder / "said.json", as_prediction_list(dict(zip(names, captions, strict=True))))
    return lfan.score(folder / "said.json", annotations, meteor=False)["CIDEr"]


def test_together_they_leave_the_package_under_50_mb():
    assert sum(file.stat().st_size for folder in STARTERS.values() for file in folder.iterdir()) <= 48e6


@pytest.mark.parametrize("name", STARTERS)
def test_each_holds_no_captions(name):
    entries = load_model(name).bank.entries
    assert entries and not any(entries.values())


@pytest.mark.parametrize("name", STARTERS)
def test_none_knows_a_clip_that_it_is_scored_on(name, annotations):
    assert not set(load_model(name).bank.entries) & {*videos_in(annotations, "train", "validate", "test")}


def test_an_override_of_the_first_ones_stream_still_loads_it():
    model = load_model(None, ["recipe.streams.motion.model=a/copy"])
    assert model.vocabulary.words == load_model("starter-1").vocabulary.words
    assert model.description.recipe.streams["motion"].model == "a/copy"


def test_the_first_captions_real_clips_well(annotations, tmp_path):
    model, names = load_model("starter-1"), videos_in(annotations, "validate")
    with h5py.File(annotations.with_name("xclip-b32.hdf5")) as file:
        features = [{"motion": Features(file[name][:])} for name in names]
    captions = [best.text for best, *_ in restore_captioner(model).rank(features, model.description.search)]
    assert cider(names, captions, annotations, tmp_path) > 52


def test_the_newest_captions_real_clips_well_and_calls_few_blank(starter, annotations, tmp_path):
    names = videos_in(annotations, "validate")[:20]
    results = list(starter.caption_many(annotations.parent / f"videos/{name}.mp4" for name in names))
    scenes = [each for each in results if not each.blank]
    assert len(scenes) >= 18 and all(0 < each.confidence < 1 for each in scenes)
    assert cider(names, [each.caption for each in results], annotations, tmp_path) > 45


@pytest.mark.usefixtures("siglip")
def test_it_captions_a_folder_past_a_bad_file(cli, data_root, tmp_path):
    shutil.copy(data_root / "msrvtt-mini/videos/video7021.mp4", tmp_path / "ball.mp4")
    (tmp_path / "bad.mp4").write_text("junk")
    result = cli("caption", tmp_path)
    assert result.code == 1 and "bad.mp4" in result.err
    assert result.out.startswith("ball\t") and "baseball" in result.out


def test_int8_can_be_switched_off_and_the_backbones_weights_are_still_checked():
    usual, exact = (load_model(None, it).description for it in ([], ["recipe.streams.appearance.int8=false"]))
    assert [each.recipe.streams["appearance"].int8 for each in (usual, exact)] == [True, False]
    assert exact.weights_digests == usual.weights_digests != {}


@pytest.mark.usefixtures("siglip")
def test_a_listing_is_not_continued_in_another_precision(cli, drawn, tmp_path):
    command = ("caption", drawn / "test0000.mp4", "--format", "jsonl", "--out", tmp_path / "out.jsonl")
    assert cli(*command).code == 0
    assert "other options" in cli(*command, "recipe.streams.appearance.int8=false").err
