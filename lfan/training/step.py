"""One step of training, which never waits for the device."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from lfan.data.batches import Batch
from lfan.inference.saved_model import SavedModel
from lfan.objectives.losses import ObjectivesConfig
from lfan.runtime import processes
from lfan.runtime.devices import mixed_precision
from lfan.training.optimisation import TrainingConfig


class BatchLoss(nn.Module):
    """A module, because gradients are averaged over processes only for what one `forward` computes."""

    def __init__(self, model: SavedModel, objectives: ObjectivesConfig, config: TrainingConfig) -> None:
        super().__init__()
        self.model, self.network, self.objectives, self.config = model, model.network, objectives, config

    def forward(self, batch: Batch, first_step: bool = False) -> Tensor:
        with mixed_precision(self.config.mixed_precision, self.model.device):
            encoded = self.network.encode(batch.streams, batch.entries)
            loss = self.objectives.total(self.model, encoded, batch)
        if first_step and self.objectives.signcl:
            self.objectives.signcl.warn_of_few_negatives(encoded, batch)
        return loss

    def across_processes(self) -> Callable[[Batch, bool], Tensor]:
        """Every process starts from the main one's weights, and gets the whole batch's gradient."""
        if processes.count() == 1:
            return self
        processes.wait()
        # Some objectives leave the decoder out, and some decoders a part of the encoder.
        return DistributedDataParallel(self, find_unused_parameters=True)


def descend(loss: Tensor, optimizer: torch.optim.Optimizer, rate: float, clip_value: float) -> None:
    optimizer.zero_grad()
    loss.backward()
    for group in optimizer.param_groups:
        group["lr"] = rate
    nn.utils.clip_grad_value_(
        [each for group in optimizer.param_groups for each in group["params"]], clip_value
    )
    optimizer.step()
