"""Frozen parts, rates by part, micro-batches, and a tokenizer with special ids of its own."""

import json

import pytest
import torch

import lfan
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.data.batches import TrainingBatches
from lfan.data.clips import Clip
from lfan.decoding.search import SearchConfig
from lfan.kinds import Network
from lfan.kinds.config import ModelConfig
from lfan.kinds.corpus import CaptionCorpus
from lfan.metrics.cider import Rarity
from lfan.runtime.errors import LfanError
from lfan.structures import SpecialIds
from lfan.text.vocabulary import TextConfig
from lfan.training.config import TrainingConfig
from lfan.training.learner import Gradients, Learner
from lfan.training.lessons import make_lessons
from lfan.training.loading import load_batches
from lfan.training.loop import Trainer
from lfan.training.objectives.base import Task
from lfan.training.objectives.table import ObjectivesConfig
from tests.builders import SHAPES, random_streams, tiny_model_config, video_of

CAPTIONS = [["a b c", "a b"], ["d"], ["c c a d b", "b"], ["b d"], ["d a"]]


class Letters:
    """Its special ids lie where no built-in vocabulary has them, and 0 is a word."""

    tokens = ("a", "<end>", "b", "c", "<unknown>", "<start>", "d", "<pad>")
    special_ids = SpecialIds(pad=7, start=5, end=1, unknown=4)

    def encode(self, caption, max_tokens):
        return [*map(self.tokens.index, caption.split()[:max_tokens]), self.special_ids.end]

    def decode(self, ids):
        return " ".join(self.tokens[index] for index in ids if index not in self.special_ids)


class Videos(dict):
    read = dict.__getitem__


def make_learner(captions, objectives, **training):
    torch.manual_seed(0)
    parts = tiny_model_config({"type": "transformer", "dropout": 0}, {"type": "transformer", "dropout": 0})
    model = Network(ModelConfig.of(parts), SHAPES, Letters(), None, CaptionCorpus())
    task = Task(
        model.encoder.widths, Letters(), ["X", "Y"], SearchConfig(max_tokens=6), Rarity.of([[[0]]] * 2)
    )
    clips = [Clip(str(n), str(n), captions=each, glosses=["X", "Y"]) for n, each in enumerate(captions)]
    videos = Videos(
        {clip.video_id: video_of(random_streams(1, frames=4 + n)) for n, clip in enumerate(clips)}
    )
    batches = TrainingBatches(make_lessons(clips, TextConfig(), task), videos, Letters.special_ids.pad)
    return Learner(model, ObjectivesConfig.of(objectives), task, TrainingConfig(**training)), batches


def test_a_tokenizer_with_its_own_special_ids_learns_its_captions():
    captions = [each[:1] for each in CAPTIONS]
    learner, batches = make_learner(captions, {}, epochs=60, lr=0.02, schedule="linear")
    Trainer(learner, batches, seed=0).fit(lambda _: 0.0, lambda: None)
    ranked = learner.model.rank(list(batches.reader.values()), learner.task.search)
    assert [[best.text] for best, *_ in ranked] == captions


@pytest.mark.parametrize("micro_batches", [2, 3, 50])
def test_micro_batches_give_the_whole_batchs_losses_and_gradient(micro_batches):
    def step(count):
        objectives = {"signcl": {"gap": 1, "negatives": 20, "weight": 0.3}, "gloss_ctc": {}}
        learner, batches = make_learner(CAPTIONS, objectives, micro_batches=count)
        plan = [[(clip, list(range(len(each)))) for clip, each in enumerate(CAPTIONS)]]
        (parts,) = load_batches(batches, plan, learner.config, torch.device("cpu"))
        assert len(parts) == min(count, len(CAPTIONS))
        return Gradients(learner)(parts), {name: it.grad for name, it in learner.named_weights().items()}

    torch.testing.assert_close(step(micro_batches), step(1), rtol=1e-3, atol=1e-5)


@pytest.fixture
def tune(experiment, trained, tmp_path):
    """The largest change of each weight and buffer, in one step from a trained run."""

    def changes(*overrides):
        one_step = ["training.epochs=1", "training.videos_per_batch=100", f"start_from.run={trained.run}"]
        run = lfan.train(experiment, [*one_step, *overrides], out=tmp_path / "run", meteor=False).run
        before, after = Checkpoint.read(trained.run).weights, Run(run).load_state()["weights"]
        return {name: (after[name] - before[name]).abs().max().item() for name in before}

    return changes


def test_a_frozen_part_keeps_its_weights_and_statistics(tune):
    moved = {name for name, change in tune("training.frozen=[encoder, decoder.embedding]").items() if change}
    assert "decoder.output.weight" in moved
    assert not any(name.startswith(("encoder.", "decoder.embedding.")) for name in moved)


def test_each_weight_takes_the_rate_of_the_innermost_part_that_has_one(tune):
    """Adam's first step moves a weight by its rate, whatever the gradient's size."""
    changes = tune("training.part_lr={decoder: 0.001, decoder.output: 0.004}")
    names = ("encoder.inputs.0.0.weight", "decoder.output_norm.weight", "decoder.output.weight")
    assert [changes[name] for name in names] == pytest.approx([0.02, 0.001, 0.004], rel=0.01)


def test_a_dotted_override_names_a_part():
    assert TrainingConfig(part_lr={"decoder": {"embedding": 0.1}}).part_lr == {"decoder.embedding": 0.1}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("training.frozen=[encode]", "no weights are named 'encode'.*'encoder.inputs'"),
        ("training.part_lr.decoder.nothing=0.1", "training.part_lr: no weights are named 'decoder.nothing'"),
        ("training.frozen=[encoder, decoder]", "nothing to train"),
    ],
)
def test_a_part_that_cannot_be_meant_is_refused(tune, override, message):
    with pytest.raises(LfanError, match=message):
        tune(override)


def test_each_objective_is_recorded_without_its_weight(experiment, tmp_path):
    overrides = ["training.epochs=1", "objectives={cross_entropy: {weight: 2}, signcl: {weight: 0.5}}"]
    run = lfan.train(experiment, overrides, out=tmp_path, meteor=False).run
    (epoch,) = json.loads((run / "history.json").read_text())
    each = epoch["objectives"]
    assert epoch["loss"] == pytest.approx(2 * each["cross_entropy"] + 0.5 * each["signcl"])
