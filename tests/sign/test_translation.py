import json
import shutil

import h5py
import numpy as np
import pytest
import torch

import lfan
from lfan.features.store.per_video import PerVideoReader
from lfan.kinds import Network
from lfan.runtime.errors import LfanError
from tests.builders import dataset_of, load_network
from tests.training.test_training import assert_same_training, interrupt, on_call

RANDOM_STEPS = ("model.encoder.dropout=0.2", "model.inputs.noise=0.2", "training.epochs=2")


@pytest.fixture
def train(sign_experiment, tmp_path):
    return lambda name, *overrides: lfan.train(sign_experiment, overrides, out=tmp_path / name).run


def test_translation_is_scored_by_sacrebleu_and_says_so(sign_run):
    assert sign_run.test.scores["BLEU-1"] > 50
    assert sign_run.test.scores["signature"].startswith("nrefs:1|case:mixed")
    assert json.loads((sign_run.run / "run.json").read_text())["scorer"].startswith("sacrebleu")
    assert lfan.evaluate(sign_run.run) == sign_run.test


def test_joined_sequences_keep_to_their_split_and_their_spans(sign_run, signs):
    corpus = dataset_of(sign_run.run, "train", "validation", "test")
    with h5py.File(signs / "signs.hdf5") as file:
        for split, numbers in {
            "train": range(16),
            "validation": range(16, 24),
            "test": range(24, 32),
        }.items():
            assert {int(span.source) for clip in corpus.splits[split] for span in clip.spans} == set(numbers)
            clip = corpus.splits[split][0]
            for span in clip.spans:
                rows = corpus.reader.read(clip.file_stem)["hands"].values[span.start : span.end]
                assert np.array_equal(rows, file[span.source])


def test_a_run_stopped_within_an_epoch_goes_on_with_the_same_negatives(train, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        on_call(patch, Network, "token_logits", 4, interrupt)
        train("stopped", *RANDOM_STEPS, "training.save_minutes=0")
    assert_same_training(train("stopped", *RANDOM_STEPS), train("whole", *RANDOM_STEPS))


def test_pretraining_with_signcl_alone_then_fine_tuning(train):
    alone = ["objectives.cross_entropy=null", "objectives.gloss_ctc=null", "training.epochs=2"]
    pretrained = train("pretrained", *alone)
    losses = [epoch["loss"] for epoch in json.loads((pretrained / "history.json").read_text())]
    assert losses[1] < losses[0]

    start = [f"start_from.run={pretrained}", "start_from.parts=[encoder]"]
    tuned = train("tuned", *start, "seed=1", "training.epochs=1", "training.lr=1e-9")
    before, after = load_network(pretrained), load_network(tuned)
    torch.testing.assert_close([*after.encoder.parameters()], [*before.encoder.parameters()])
    assert not torch.allclose(after.decoder.embedding.weight, before.decoder.embedding.weight, atol=1e-3)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("model.encoder.layers=2", r"don't match: 'encoder\.blocks\.1"),
        ("model.encoder.halvings=0", r"don't match: 'encoder\.halvings\.0"),
        ("model.encoder.kernel=3", r"don't match: 'encoder\.halvings\.0\.convolution\.weight'"),
        ("text.verbatim=false", "differ in their vocabulary"),
    ],
)
def test_unmatched_starting_weights_are_an_error(train, sign_run, override, message):
    with pytest.raises(LfanError, match=message):
        train("run", f"start_from.run={sign_run.run}", override)


@pytest.mark.parametrize(("gap", "warned"), [("null", True), (6, False)])
def test_a_gap_that_leaves_few_negatives_gets_a_warning(train, caplog, gap, warned):
    train("run", f"objectives.signcl={{variant: paper, gap: {gap}}}", "training.epochs=1")
    assert ("anchors have a negative" in caplog.text) == warned


def test_the_papers_threshold_collapses_the_features_with_a_warning_and_the_scaled_one_does_not(
    train, caplog
):
    alone = ["objectives.cross_entropy=null", "objectives.gloss_ctc=null", "training.lr=0.003"]
    paper = lfan.density(train("paper", *alone, "objectives.signcl.variant=paper"))
    assert "collapsed" in caplog.text
    caplog.clear()
    scaled = lfan.density(train("scaled", *alone))
    assert "collapsed" not in caplog.text
    assert paper.effective_rank < 2 < scaled.effective_rank


def test_video_text_pretraining_learns_to_tell_the_captions_apart(train):
    alone = ["objectives={cross_entropy: null, gloss_ctc: null, signcl: null, video_text: {heads: 1}}"]
    run = train("run", *alone, "data.joined={min_signs: 1, max_signs: 1}", "training.lr=0.003")
    losses = [epoch["loss"] for epoch in json.loads((run / "history.json").read_text())]
    # Chance is log 8. A batch of 8 has about two of each gloss, so the best is near log 2.5.
    assert losses[-1] < 1.2


def test_a_model_without_a_recipe_says_that_it_cannot_caption(sign_run):
    with pytest.raises(LfanError, match="cannot caption raw video"):
        lfan.Captioner.from_pretrained(sign_run.run)


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"a": [[np.nan]]}, "'a' are not finite"),
        ({"a": [[1]], "b": [[1, 2]]}, "1 wide"),
        ({"a": 1}, "no dataset"),
    ],
)
def test_unsound_feature_files_are_named(tmp_path, datasets, message):
    with h5py.File(tmp_path / "features.h5", "w") as file:
        file.update(datasets)
    with pytest.raises(LfanError, match=rf"features\.h5.*{message}"):
        reader = PerVideoReader({"only": tmp_path / "features.h5"})
        reader.read(*reader.fingerprints())


def test_replaced_features_do_not_resume(train, signs, tmp_path):
    copy = shutil.copy(signs / "signs.hdf5", tmp_path)
    settings = [f"data.features.hands={copy}", "training.epochs=1"]
    train("run", *settings)
    with h5py.File(copy, "r+") as file:
        file["000"][...] = 1
    with pytest.raises(LfanError, match="have changed"):
        train("run", *settings)
