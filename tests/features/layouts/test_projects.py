import json
import logging
import pickle
from pathlib import Path

import numpy as np
import pytest

import lfan
from lfan.data.config import DataConfig, open_features
from lfan.data.formats.records import read_records
from lfan.data.plan import DataPlan
from lfan.data.splits import SPLITS
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from tests.builders import TINY_PARTS, tiny_model_config, write_yaml
from tests.features.layouts import projects
from tests.features.layouts.projects import (
    COUNT,
    PROJECTS,
    caption,
    write_joined,
    write_pickle,
    write_regions,
)

EXPERIMENTS = Path(__file__).parents[3] / "experiments"


def corpus_of(data, root):
    return DataPlan(DataConfig.parse(data, "test"), None, root, root / "run").extract("cpu")


def assert_captions_meet_their_features(corpus):
    numbers = {split: [] for split in SPLITS}
    for split, clips in corpus.splits.items():
        for clip in clips:
            for features in corpus.reader.read(clip.file_stem).values():
                found = features.values if features.mask is None else features.values[features.mask]
                assert {caption(int(value) - 1) for value in np.unique(abs(found))} <= set(clip.captions)
            numbers[split] += clip.captions
    assert [set(found) for found in numbers.values()] == [
        set(map(caption, expected)) for expected in projects.SPLITS.values()
    ]


@pytest.mark.parametrize("project", PROJECTS)
def test_each_caption_meets_its_own_features_in_its_own_split(tmp_path, project):
    assert_captions_meet_their_features(corpus_of(project(tmp_path), tmp_path))


@pytest.mark.parametrize("project", PROJECTS)
def test_each_layout_trains_a_model_that_says_it_has_no_recipe(tmp_path, monkeypatch, caplog, project):
    monkeypatch.setenv("LFAN_DATA", str(tmp_path))
    data = project(tmp_path)
    experiment = {
        "device": "cpu",
        "data": data,
        "model": tiny_model_config({"type": "lfan" if "regions" in data["features"] else "mean_pool"}),
        "training": {"epochs": 3, "lr": 0.02},
        "search": {"beam": 1, "max_tokens": 3},
    }
    with caplog.at_level(logging.INFO, "lfan"):
        result = lfan.train(write_yaml(tmp_path / "e.yaml", experiment), out=tmp_path / "run", meteor=False)
    first, *_, last = json.loads((result.run / "history.json").read_text())
    assert last["loss"] < first["loss"]
    assert lfan.evaluate(result.run, meteor=False) == result.test

    assert "will not caption raw video" in caplog.text
    assert lfan.inspect(result.run)["captions_raw_video"] is False
    with pytest.raises(LfanError, match="no recipe, so it cannot caption raw video"):
        lfan.Captioner.from_pretrained(result.run)


@pytest.mark.parametrize("project", PROJECTS)
def test_readers_reach_spawned_workers(tmp_path, project):
    corpus = corpus_of(project(tmp_path), tmp_path)
    stem = corpus.splits["test"][0].file_stem
    copy = pickle.loads(pickle.dumps(corpus.reader))
    np.testing.assert_equal(
        copy.read(stem)["appearance"].values, corpus.reader.read(stem)["appearance"].values
    )


def test_rmns_columns_and_boxes(tmp_path):
    video = open_features(DataConfig(**projects.rmn(tmp_path)), tmp_path).read("6")
    np.testing.assert_equal(video["appearance"].values, np.full((3, 1536), 7))
    np.testing.assert_equal(video["motion"].values, np.full((3, 1024), -7))
    np.testing.assert_allclose(video["regions"].boxes, np.broadcast_to([0.1, 0.2, 0.5, 0.7], (3, 4, 4)))


def test_hmns_objects_are_padded_and_masked(tmp_path):
    reader = open_features(DataConfig(**projects.hmn(tmp_path)), tmp_path)
    for number in range(4):
        regions = reader.read(f"video{number}")["regions"]
        assert regions.values.shape == (3, 3, 6)
        assert regions.mask.tolist() == [[place < number for place in range(3)]] * 3


def test_cares_references_take_their_splits_from_ranges(tmp_path):
    splits = {"train": "video0..video7", "validation": "video8..video9", "test": "video10..video11"}
    data = projects.care(tmp_path) | {"annotations": "refs.pkl", "splits": splits}
    assert_captions_meet_their_features(corpus_of(data, tmp_path))


def test_cares_ids_meet_msvds_through_a_map(tmp_path):
    data = projects.clip4caption(tmp_path) | {"features": projects.care(tmp_path)["features"]}
    with pytest.raises(LfanError, match=r"'vid1'.*'video0'.*data\.id_map"):
        corpus_of(data, tmp_path)
    (tmp_path / "map.txt").write_text("".join(f"vid{n + 1} video{n}\n" for n in range(COUNT)))
    assert_captions_meet_their_features(corpus_of(data | {"id_map": "map.txt"}, tmp_path))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"row_ids": None}, r"rows and no ids.*0\.\.11"),
        ({"row_ids": "0..12"}, "12 rows, but data.row_ids names 13"),
        ({"row_ids": "1..12", "skip_missing": True}, r"no row in data\.features: '0'"),
        ({"features": {"regions": "msrvtt_region_feature1.h5"}}, "7 rows.*missing or extra shard"),
    ],
)
def test_rows_that_do_not_match_their_ids_are_refused(tmp_path, change, message):
    with pytest.raises(LfanError, match=message):
        corpus_of(projects.rmn(tmp_path) | change, tmp_path)


def test_shards_whose_order_is_in_doubt_are_refused(tmp_path):
    data = projects.rmn(tmp_path)
    for old, new in ((0, 9), (1, 10)):
        (tmp_path / f"msrvtt_region_feature{old}.h5").rename(tmp_path / f"msrvtt_region_feature{new}.h5")
    with pytest.raises(LfanError, match="one order by name and another by number"):
        corpus_of(data, tmp_path)


def test_token_ids_need_their_vocabulary_and_all_their_words(tmp_path):
    projects.rmn(tmp_path)
    path = write_pickle(tmp_path / "msr-vtt_captions_val.pkl", ([[4, 3, 5, 2]], [[]], [4], [8]))
    with pytest.raises(LfanError, match=r"lost rare words.*'8'"):
        read_records(path)
    (tmp_path / "msr-vtt_vocab.pkl").unlink()
    with pytest.raises(LfanError, match=r"beside it, as msr-vtt_vocab\.pkl"):
        read_records(path)


@pytest.mark.parametrize("name", ["lfan-rmn", "st2-clip4caption"])
@pytest.mark.parametrize("dataset", ["msvd", "msrvtt"])
def test_the_shipped_experiments_find_their_files_and_rows(tmp_path, monkeypatch, dataset, name):
    """The real number of rows, and the first and last of them, with a tiny model."""
    monkeypatch.setenv("LFAN_DATA", str(tmp_path))
    count = 1_970 if dataset == "msvd" else 10_000
    splits = {"train": [0, 1, 10], "val": [1_200], "test": [count - 1]}
    ids = {n: f"vid{n + 1}" if dataset == "msvd" else f"video{n}" for ns in splits.values() for n in ns}
    for folder in (dataset, "rmn", "clip4caption"):
        (tmp_path / folder).mkdir()

    if dataset == "msvd":
        for split, numbers in splits.items():
            lines = "".join(f"{ids[n]}\t{caption(n)}\n" for n in numbers)
            (tmp_path / f"msvd/sents_{split}_lc_nopunc.txt").write_text(lines)
    else:
        for file, held in (("train_val", ["train", "val"]), ("test", ["test"])):
            videos = [{"video_id": ids[n], "split": split} for split in held for n in splits[split]]
            sentences = [{"video_id": ids[n], "caption": caption(n)} for each in held for n in splits[each]]
            content = json.dumps({"videos": videos, "sentences": sentences})
            (tmp_path / f"msrvtt/{file}_videodatainfo.json").write_text(content)

    if name == "lfan-rmn":
        write_joined(tmp_path / f"rmn/{dataset.replace('msrvtt', 'msr-vtt')}_features.h5", range(count), 1)
        write_regions(tmp_path / f"rmn/{dataset}_region_feature.h5", range(count), 1)
        model = tiny_model_config()
    else:
        features = {ids[n]: projects.values(n, 20, 512) for n in ids}
        write_pickle(tmp_path / f"clip4caption/{dataset.upper()}_CLIP4Clip_features.pickle", features)
        model = {"encoder": TINY_PARTS["st2"], "decoder": TINY_PARTS["transformer"]}

    small = {
        "base": str(EXPERIMENTS / dataset / f"{name}.yaml"),
        "device": "cpu",
        "model": model,
        "text": {"tokens": "word", "word_vectors": None, "min_count": 1},  # the others need a download
        "training": {"epochs": 1},
        "search": {"max_tokens": 3},
    }
    path = write_yaml(tmp_path / "small.yaml", small)
    reader = open_features(Experiment.load(path).data, tmp_path)
    for number, video_id in ids.items():
        assert {abs(each.values.flat[0]) for each in reader.read(video_id).values()} == {number + 1}
    assert list(lfan.train(path, out=tmp_path / "run", meteor=False).test.captions) == [ids[count - 1]]
