import json
import shutil

import numpy as np
import pytest

import lfan
from lfan.runtime.errors import LfanError
from tests.features.layouts import projects
from tests.features.layouts.projects import COUNT, write_hdf5, write_regions


@pytest.mark.parametrize(
    ("project", "name", "facts"),
    [
        (projects.rmn, "msr-vtt_features.h5", {"videos": COUNT, "longest": [3, 2560]}),
        (projects.rmn, "msrvtt_region_feature0.h5", {"videos": 5, "longest": [3, 4, 6]}),
        (projects.rmn, "msr-vtt_captions_train.pkl", {"videos": 8, "captions": 8}),
        (projects.rmn, "msr-vtt_vocab.pkl", {"kind": "vocabulary", "words": 17}),
        (projects.hmn, "MSVD_C3D_train.hdf5", {"videos": 8, "shortest": [1, 5], "longest": [3, 5]}),
        (projects.hmn, "MSVD_vg_objects_test.hdf5", {"videos": 2, "longest": [1, 3, 6]}),
        (projects.hmn, "MSVD_test_list.pkl", {"kind": "list", "first": ["video10", "video11"]}),
        (projects.hmn, "vid2language.pkl", {"videos": COUNT, "captions": COUNT}),
        (projects.care, "CLIP_ViT-B-32.hdf5", {"videos": COUNT, "longest": [60, 8], "problems": []}),
        (projects.care, "info_corpus.pkl", {"splits": {"train": 8, "validation": 2, "test": 2}}),
        (projects.xmodaler, "resnet152", {"videos": COUNT, "longest": [4, 8], "problems": []}),
        (projects.xmodaler, "msvd_vocabulary.txt", {"kind": "list", "entries": 14}),
        (projects.clip4caption, "MSVD_CLIP4Clip_features.pickle", {"kind": "features", "videos": COUNT}),
    ],
)
def test_other_projects_files_are_described(cli, tmp_path, project, name, facts):
    project(tmp_path)
    report = json.loads(cli("inspect", tmp_path / name, "--json").out)
    assert {key: report[key] for key in facts} == facts
    assert f"kind: {report['kind']}" in cli("inspect", tmp_path / name).out


def test_rows_get_their_usual_ids_or_a_warning(tmp_path):
    whole = lfan.inspect(write_regions(tmp_path / "a.h5", range(1_970), frames=1))
    assert (whole["row_ids"], whole["problems"]) == ("vid1..vid1970", [])
    (problem,) = lfan.inspect(write_regions(tmp_path / "a.h5", range(3)))["problems"]
    assert "3 rows are neither" in problem


def test_every_faulty_video_is_named_and_the_rest_are_counted(tmp_path):
    late_nan = np.array([[1, 1], [1, np.nan]])
    videos = {"fine": np.ones((2, 2)), "nan": late_nan, "zero": np.zeros((2, 2))}
    report = lfan.inspect(write_hdf5(tmp_path / "a.hdf5", videos))
    assert report["videos"] == 2
    assert "'nan' are not finite" in report["problems"][0]
    assert "zeros is stored for 'zero'" in report["problems"][1]

    np.save(tmp_path / "fine.npy", videos["fine"])
    (tmp_path / "cut.npy").write_bytes((tmp_path / "fine.npy").read_bytes()[:-1])
    report = lfan.inspect(tmp_path)
    assert report["videos"] == 1
    assert "cut.npy is damaged" in report["problems"][0]


@pytest.mark.parametrize(
    ("name", "text", "problem"),
    [
        ("a.csv", "id,caption\na,a cat\nb,\n", "1 captions are empty, of 'b'"),
        ("a.csv", "id,caption,split\na,a cat,train\nb,a dog,\n", "1 videos have no split"),
        ("a.txt", "a man sings\nthe cat sits\n", "2 bare captions, score with --lines"),
        ("a.txt", "-4wsu_5_15 vid1\n-7KMZ_205_208 vid2\n", "use the file as an id map"),
    ],
)
def test_doubtful_annotations_get_a_problem(tmp_path, name, text, problem):
    (tmp_path / name).write_text(text)
    (found,) = lfan.inspect(tmp_path / name)["problems"]
    assert problem in found


def test_a_store_names_its_damaged_shard_and_goes_on(trained, experiment, tmp_path):
    store = shutil.copytree(experiment.parent / "store", tmp_path / "store")
    for shard in (store / "motion").glob("*.h5"):
        shard.write_bytes(shard.read_bytes()[:999])
    report = lfan.inspect(store)
    assert (report["videos"], report["streams"]["appearance"]["videos"]) == (0, 30)
    assert shard.name in " ".join(report["problems"])


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("metrics.json", None, "has not finished"),
        ("metrics.json", "{", "metrics.json is not valid JSON"),
        ("history.json", "7", "history.json is damaged"),
        ("model/weights.safetensors", "junk", "damaged"),
        ("state.pt", "junk", "cannot resume"),
        ("config.yaml", "sede: 1", "sede"),
    ],
)
def test_a_run_names_what_is_wrong_and_describes_the_rest(trained, tmp_path, name, content, problem):
    run = shutil.copytree(trained.run, tmp_path / "run")
    (run / name).unlink() if content is None else (run / name).write_text(content)
    report = lfan.inspect(run)
    (found,) = report["problems"]
    assert problem in found
    assert report["seed"] == 0


@pytest.mark.parametrize("command", ["inspect", "report"])
@pytest.mark.parametrize(("version", "message"), [(1, r"sweep\.json is damaged"), (4, "sweep format 4")])
def test_a_damaged_or_newer_sweep_is_named(tmp_path, command, version, message):
    (tmp_path / "sweep.json").write_text(json.dumps({"format_version": version, "runs": [3]}))
    with pytest.raises(LfanError, match=message):
        getattr(lfan, command)(tmp_path)


@pytest.mark.parametrize(
    ("name", "videos", "width"),
    [("msrvtt-mini/xclip-b32.hdf5", 850, 512), ("sign/wlasl100/hands.hdf5", 1_013, 126)],
)
def test_real_features_have_their_published_counts(data_root, name, videos, width):
    report = lfan.inspect(data_root / name)
    assert (report["videos"], report["longest"][1], report["problems"]) == (videos, width, [])
