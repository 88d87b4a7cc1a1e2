import itertools
import json

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

import lfan
from lfan.metrics.rank import effective_rank
from lfan.runtime.errors import LfanError
from lfan.sign import ratio
from lfan.sign.alignment import forced_path, peak_frames


def test_the_ratio_equals_its_definition(monkeypatch):
    monkeypatch.setattr(ratio, "BLOCK_ROWS", 4)
    glosses = [*"aaaaabbbccd"]
    points = np.random.default_rng(0).normal(size=(len(glosses), 3))

    def mean_distance(one, other):
        pairs = itertools.permutations(range(len(glosses)), 2)
        return np.mean(
            [
                np.linalg.norm(points[i] - points[j])
                for i, j in pairs
                if glosses[i] + glosses[j] == one + other
            ]
        )

    expected = {
        g: 100 * mean_distance(g, g) / np.mean([mean_distance(g, h) for h in "abcd" if h != g]) for g in "abc"
    }
    assert ratio.ratios_and_accuracy(points, glosses)[0] == pytest.approx(expected)


def test_gloss_accuracy_asks_each_instance_that_has_a_fellow(monkeypatch):
    monkeypatch.setattr(ratio, "BLOCK_ROWS", 2)
    points = np.array([[0.0], [1], [5], [9], [9.5]])
    assert ratio.ratios_and_accuracy(points, [*"aabbc"])[1] == 50  # one b is nearest to an a, the other to c


@pytest.mark.parametrize("directions", [1, 2, 5])
def test_the_effective_rank_counts_equally_used_directions(directions):
    axes = torch.linalg.qr(torch.randn(8, 8)).Q[:directions]
    assert effective_rank(7 + 100 * torch.cat([axes, -axes])) == pytest.approx(directions, abs=1e-4)


def test_wlasl_has_its_reference_density(cli, data_root, tmp_path):
    folder = data_root / "sign/wlasl100"
    arguments = [folder / "hands.hdf5", "--labels", folder / "labels.tsv", "--picture", tmp_path / "sdr.png"]
    result = json.loads(cli("density", *arguments, "--json").out)
    assert (round(result["sdr"], 2), len(result["per_gloss"]), result["instances"]) == (76.68, 100, 1013)
    with Image.open(tmp_path / "sdr.png") as picture:
        assert len(picture.getcolors(100_000)) > 10


@pytest.mark.parametrize("labels", [[1], [1, 2], [2, 2], [1, 2, 1], [1, 1, 1]])
@pytest.mark.parametrize("seed", range(3))
def test_forced_alignment_equals_exhaustive_search(labels, seed):
    scores = np.log(np.random.default_rng(seed).dirichlet(np.ones(3), size=6))
    spelling = [
        path
        for path in itertools.product(range(3), repeat=6)
        if [label for label, _ in itertools.groupby(path) if label] == labels
    ]
    best = max(spelling, key=lambda path: scores[range(6), path].sum())
    assert tuple([*labels, 0][place] for place in forced_path(scores, labels)) == best


def test_peaks_stay_inside_their_spans_and_need_enough_frames():
    scores = np.log([[0.1, 0.8, 0.1], [0.02, 0.96, 0.02], [0.1, 0.1, 0.8], [0.1, 0.85, 0.05]])
    assert peak_frames(scores, [1, 2, 1]) == [1, 2, 3]
    assert peak_frames(scores, [1, 1, 1]) is None


def test_spans_take_their_middle_frames(tmp_path):
    with h5py.File(tmp_path / "features.h5", "w") as file:
        file["clip"] = np.arange(20.0)[:, None]
    spans = tmp_path / "spans.csv"
    spans.write_text("video_id,gloss,start,end\nclip,$a_$,0,3\nclip,$a_$,3,4\nclip,b,10,15\n")
    result = lfan.density(tmp_path / "features.h5", spans=spans, picture=tmp_path / "picture.svg")
    assert result.per_gloss == pytest.approx({"$a_$": 100 * (3 - 1) / np.mean([12 - 1, 12 - 3])})
    spans.write_text("video_id,gloss,start,end\nclip,a,10,25\n")
    with pytest.raises(LfanError, match="ends at 25, but it has 20 frames"):
        lfan.density(tmp_path / "features.h5", spans=spans)


def test_only_lfans_own_picture_is_replaced(tmp_path):
    with h5py.File(tmp_path / "features.h5", "w") as file:
        file["clip"] = np.arange(20.0)[:, None]
    spans, picture = tmp_path / "spans.csv", tmp_path / "picture.svg"
    for end in (12, 18):
        spans.write_text(f"video_id,gloss,start,end\nclip,a,0,3\nclip,a,3,4\nclip,b,10,{end}\n")
        lfan.density(tmp_path / "features.h5", spans=spans, picture=picture)
    picture.write_text("<svg>mine</svg>")
    with pytest.raises(LfanError, match=r"picture\.svg was not written by lfan"):
        lfan.density(tmp_path / "features.h5", spans=spans, picture=picture)
    assert picture.read_text() == "<svg>mine</svg>"


def test_a_store_is_measured_by_stream(trained, experiment, drawn, tmp_path):
    rows = map(json.loads, (drawn / "captions.jsonl").read_text().splitlines())
    labels = tmp_path / "labels.csv"
    labels.write_text(
        "id,gloss\n" + "".join(f"{row['video_id']},{row['captions'][0].split()[-1]}\n" for row in rows)
    )
    store = experiment.parent / "store"
    assert set(lfan.density(store, labels=labels, stream="motion").per_gloss) == {
        "left",
        "right",
        "up",
        "down",
    }
    with pytest.raises(LfanError, match=r"--stream.*appearance, motion, regions"):
        lfan.density(store, labels=labels)


@pytest.mark.parametrize("method", ["spans", "ctc"])
def test_a_runs_encoded_frames_count_each_recording_once(sign_run, method):
    result = lfan.density(sign_run.run, instances=method)
    assert result.instances == 16
    assert result.sdr < 70  # chance is 100


def test_ctc_needs_the_gloss_head(trained):
    with pytest.raises(LfanError, match="gloss_ctc"):
        lfan.density(trained.run, instances="ctc")
