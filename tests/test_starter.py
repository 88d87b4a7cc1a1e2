"""The model that ships in the package."""

import json
import shutil

import h5py
import pytest

import lfan
from lfan.data.annotations.records import as_prediction_list
from lfan.io.files import write_json
from lfan.runs.building import restore_captioner
from lfan.runs.pretrained import STARTER, load_model
from lfan.structures import Features


def test_it_is_small_and_holds_no_captions():
    assert sum(file.stat().st_size for file in STARTER.iterdir()) <= 30e6
    entries = load_model(None).bank.entries
    assert entries and not any(entries.values())


def test_it_captions_real_clips_well(data_root, tmp_path):
    annotations, model = data_root / "msrvtt-mini/videodatainfo.json", load_model(None)
    videos = json.loads(annotations.read_text())["videos"]
    names = [video["video_id"] for video in videos if video["split"] == "validate"]
    assert not set(model.bank.entries) & {video["video_id"] for video in videos}
    with h5py.File(data_root / "msrvtt-mini/xclip-b32.hdf5") as file:
        features = [{"motion": Features(file[name][:])} for name in names]
    captions = [best.text for best, *_ in restore_captioner(model).rank(features, model.description.search)]
    predictions = tmp_path / "predictions.json"
    write_json(predictions, as_prediction_list(dict(zip(names, captions, strict=True))))
    assert lfan.score(predictions, annotations, meteor=False)["CIDEr"] > 52


@pytest.mark.usefixtures("xclip")
def test_it_captions_a_folder_past_a_bad_file(cli, data_root, tmp_path):
    shutil.copy(data_root / "msrvtt-mini/videos/video7021.mp4", tmp_path / "ball.mp4")
    (tmp_path / "bad.mp4").write_text("junk")
    result = cli("caption", tmp_path)
    assert result.code == 1 and "bad.mp4" in result.err
    assert result.out.startswith("ball\t") and "baseball" in result.out
