"""The baselines beside a run's scores, and scoring a model on any clips."""

import json
import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import lfan
from lfan.data.clips import Clip
from lfan.evaluation.baselines import judge, with_advice
from lfan.evaluation.neighbours import Sentences, nearest_clips
from lfan.metrics import SCORERS


def clips_of(*captions):
    return [Clip(str(number), str(number), captions=list(texts)) for number, texts in enumerate(captions)]


def test_the_constant_sentence_suits_other_clips_and_not_just_its_own():
    clips = clips_of(["rare words here"] * 9, ["a dog runs", "x"], ["a dog runs", "y"], ["z"], ["w"])
    assert Sentences(clips).best_constant() == "a dog runs"


def test_nearest_neighbours_agree_on_the_caption_of_the_clips_that_look_alike():
    clips = clips_of(
        ["a dog runs"], ["a dog runs far"], ["one cat"], ["red car stops"], ["red car stops now"]
    )
    known = [{"view": np.array(it, float)} for it in ([9, 0], [8, 1], [7, 0], [0, 9], [1, 8])]
    nearest = nearest_clips(known, [{"view": np.array([9.0, 1])}, {"view": np.array([0.0, 7])}], ["view"], 3)
    assert [text.split()[1] for text in Sentences(clips).consensus(nearest)] == ["dog", "car"]


def test_the_nearest_of_many_clips_are_scipys_and_are_found_without_a_copy_of_them_all():
    values = np.random.default_rng(0).normal(1, size=(2, 4005, 64))
    clips = [{"one": one, "other": other} for one, other in zip(*values, strict=True)]
    tracemalloc.start()
    nearest = nearest_clips(clips[5:], clips[:5], ["one", "other"], 20)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    centred = values - values[:, 5:].mean(axis=1, keepdims=True)
    distances = sum(cdist(view[:5], view[5:], "cosine") for view in centred)
    assert nearest.tolist() == distances.argsort()[:, :20].tolist()
    assert peak < values.nbytes / 2


@pytest.mark.parametrize(
    ("right", "words"),
    [
        (2, "does not beat nearest neighbours (33.3). Add clips"),
        (11, "leads nearest neighbours (33.3), but within noise. More clips"),
        (30, "beats one constant sentence (0.0) and nearest neighbours (33.3) beyond noise"),
    ],
)
def test_the_verdict_tells_a_loss_from_a_lead_and_a_clear_lead(right, words):
    scorer = SCORERS["exact"]({str(it): ["yes"] for it in range(30)}, SCORERS["exact"].Config(type="exact"))

    def answers(count):
        return {str(it): "yes" if it < count else "no" for it in range(30)}

    assert words in with_advice(
        judge(answers(right), {"constant": answers(0), "nearest": answers(10)}, scorer, "clips")
    )


def test_a_run_holds_its_baselines_and_a_later_one_its_start(cli, trained, experiment, tmp_path):
    done = cli(
        "train",
        experiment,
        f"start_from.run={trained.run}",
        "training.epochs=1",
        "--out",
        tmp_path,
        "--no-meteor",
    )
    assert done.err.splitlines()[-1].startswith("On 5 test clips")
    baselines = json.loads((tmp_path / "metrics.json").read_text())["baselines"]
    assert baselines.pop("start") == {"validation": trained.validation.scores, "test": trained.test.scores}
    assert baselines == trained.baselines and list(baselines) == ["constant", "nearest"]


def test_any_model_is_scored_on_raw_clips_as_on_its_own_split(cli, trained, jolted, drawn):
    source = ["--videos", drawn, "--captions", drawn / "captions.jsonl", "--no-meteor", "--json"]
    scores = json.loads(cli("evaluate", trained.run / "model", "--against", jolted, *source).out)
    assert scores == {
        str(trained.run / "model"): trained.test.scores,
        str(jolted): lfan.evaluate(jolted, meteor=False).scores,
    }
    assert json.loads(cli("evaluate", trained.run, "--split", "train", *source).out)["leaked_videos"] == 20


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["starter"], "add --videos"),
        (["starter", "--videos", "."], "go together"),
        (["a", "--against", "b"], "Add --videos"),
    ],
)
def test_mistaken_evaluations_say_what_to_add(cli, arguments, words):
    done = cli("evaluate", *arguments)
    assert done.code == 1 and words in done.err
