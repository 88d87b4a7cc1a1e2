"""What keeps a GPU busy. Meta tensors have no values, so any attempt to read one back fails."""

import copy
from contextlib import nullcontext
from types import SimpleNamespace

import pytest
import torch

from lfan.data.batches import Lesson, TrainingBatches
from lfan.training.config import TrainingConfig
from lfan.training.learner import Gradients, Learner
from lfan.training.loading import load_batches
from lfan.training.objectives.base import Task
from lfan.training.objectives.table import ObjectivesConfig
from lfan.training.optimisation import Optimiser, blend_into
from tests.builders import random_streams, tiny_model, video_of


@pytest.fixture
def batches():
    lessons = [Lesson("a", "a", [[5, 6, 2], [7, 2]], [], []), Lesson("b", "b", [[8, 2]], [], [])]
    video = video_of(random_streams())
    return TrainingBatches(lessons, SimpleNamespace(read=lambda _: video), pad=0)


@pytest.mark.parametrize("encoder", ["st2", "temporal_conv"])
def test_a_step_reads_nothing_back_from_the_device(batches, encoder, monkeypatch):
    monkeypatch.setattr("lfan.training.learner.mixed_precision", lambda *_: nullcontext())  # meta has none
    meta, config = torch.device("meta"), TrainingConfig(micro_batches=2)
    network, objectives = (
        tiny_model({"type": encoder}, {"type": "transformer"}),
        ObjectivesConfig.of({"signcl": {}}),
    )
    learner = Learner(network, objectives, Task(*[None] * 5), config).to(meta).train()
    (parts,) = load_batches(batches, [[(0, [0, 1]), (1, [0])]], config, meta)
    Gradients(learner)(parts)
    assert network.decoder.embedding.weight.grad.is_meta
    optimiser = Optimiser(learner.named_weights(), config)
    optimiser.adam = torch.optim.SGD(
        [{"params": it["params"]} for it in optimiser.adam.param_groups]
    )  # not fused
    optimiser.step()
    blend_into(copy.deepcopy(learner), learner, 0.9)


def test_batches_arrive_whole_and_in_order(batches, device):
    plan = [[(0, [0, 1]), (1, [0])], [(1, [0])], [(0, [1])]]
    for groups, (batch,) in zip(plan, load_batches(batches, plan, TrainingConfig(), device), strict=True):
        assert batch.targets.take(batch.places).tolist() == [
            token for clip, chosen in groups for at in chosen for token in batches.lessons[clip].captions[at]
        ]
        assert batch.streams["regions"].boxes.cpu().equal(batches[groups].streams["regions"].boxes)
