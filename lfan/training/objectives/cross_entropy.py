"""Cross-entropy on the captions' tokens, with teacher forcing."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.config.schema import Probability
from lfan.data.batches import Batch
from lfan.kinds import Network
from lfan.structures import Encoded
from lfan.training.objectives.base import Objective, Task


class CrossEntropy(Objective):
    class Config(Objective.Config):
        label_smoothing: Probability = 0.0

    trains_decoder = True

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__()
        self.label_smoothing = config.label_smoothing

    def forward(self, model: Network, encoded: Encoded, batch: Batch) -> Tensor:
        logits = model.token_logits(encoded, batch.targets, batch.places)
        return F.cross_entropy(logits, batch.targets.take(batch.places), label_smoothing=self.label_smoothing)

    def terms(self, batch: Batch) -> Tensor:
        return torch.full((), len(batch.places), device=batch.places.device)
