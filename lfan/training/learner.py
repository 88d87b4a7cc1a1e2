"""A model with its objectives: everything that has weights, and the gradient of a batch."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from typing import Self, TypeVar, cast

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from lfan.data.batches import Batch
from lfan.kinds import Network
from lfan.runtime import processes
from lfan.runtime.devices import mixed_precision, sum_over_processes
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.products import fast_products
from lfan.training.config import TrainingConfig
from lfan.training.objectives.base import Objective, Task
from lfan.training.objectives.table import OBJECTIVES, ObjectivesConfig

Value = TypeVar("Value")


class Learner(nn.Module):
    """Its parts have the names that a model folder gives them: `decoder.embedding`, `objectives.NAME`."""

    def __init__(
        self, model: Network, objectives: ObjectivesConfig, task: Task, config: TrainingConfig
    ) -> None:
        super().__init__()
        active = objectives.active()
        self.model, self.task, self.config = model, task, config
        self.objectives = nn.ModuleDict({name: OBJECTIVES[name](each, task) for name, each in active.items()})
        self.loss_weights = [each.weight for each in active.values()]
        self._freeze()

    def each_objective(self) -> list[Objective]:
        return cast(list[Objective], list(self.objectives.values()))

    def forward(self, batch: Batch) -> Tensor:
        """Each objective's mean: [objectives]."""
        with mixed_precision(self.config.mixed_precision, batch.targets.device):
            encoded = self.model.encode(batch.streams, batch.video_ids)
            return torch.stack([each(self.model, encoded, batch).float() for each in self.each_objective()])

    def train(self, mode: bool = True) -> Self:
        """A frozen part has no dropout, and its BatchNorm statistics stay as they are."""
        super().train(mode)
        for name, module in _by_part_name(self.named_modules()).items():
            # cuDNN passes no gradient through a recurrent layer in evaluation mode.
            if self._is_frozen(name) and not isinstance(module, nn.RNNBase):
                module.training = False
        return self

    def named_weights(self) -> dict[str, nn.Parameter]:
        return _by_part_name(self.named_parameters())

    def weights(self) -> dict[str, Tensor]:
        """Parameters and buffers."""
        return _by_part_name(self.state_dict().items())

    def load_weights(self, weights: Mapping[str, Tensor], strict: bool = True) -> None:
        own = {
            name if name.startswith("objectives.") else f"model.{name}": it for name, it in weights.items()
        }
        self.load_state_dict(own, strict)

    def _is_frozen(self, name: str) -> bool:
        return any(f"{name}.".startswith(f"{part}.") for part in self.config.frozen)

    def _freeze(self) -> None:
        parameters = self.named_weights()
        for key, parts in {"frozen": self.config.frozen, "part_lr": self.config.part_lr}.items():
            for part in parts:
                if not any(f"{name}.".startswith(f"{part}.") for name in parameters):
                    known = dict.fromkeys(".".join(name.split(".")[:2]) for name in parameters)
                    raise LfanError(
                        f"training.{key}: no weights are named {part!r}. Choose encoder, decoder, or a "
                        f"part such as {some_of(known, 20)}."
                    )
        for name, parameter in parameters.items():
            if self._is_frozen(name):
                parameter.requires_grad_(False)
        if not any(parameter.requires_grad for parameter in parameters.values()):
            raise LfanError("training.frozen leaves nothing to train. Take a part out of it.")


class Gradients:
    """Accumulates the gradient of a whole batch, however it is split among processes and micro-batches."""

    def __init__(self, learner: Learner) -> None:
        self.learner, self.shared = learner, None
        if processes.count() > 1:
            processes.wait()
            # Some objectives leave the decoder out, and some decoders a part of the encoder.
            self.shared = DistributedDataParallel(learner, find_unused_parameters=True)

    @fast_products()
    def __call__(self, parts: Sequence[Batch]) -> Tensor:
        """Returns this process's share of the weighted total and of each objective: [1 + objectives].

        It reads nothing back from the device, so a GPU's queue stays full.
        """
        objectives, shares = self.learner.each_objective(), []
        terms = torch.stack([torch.stack([each.terms(part) for each in objectives]) for part in parts])
        for part, of_whole in zip(
            parts, terms / sum_over_processes(terms.sum(dim=0)).clamp(min=1), strict=True
        ):
            with self.shared.no_sync() if self.shared and part is not parts[-1] else nullcontext():
                losses = (self.shared or self.learner)(part) * of_whole
                total = torch.stack(
                    [it * by for it, by in zip(losses, self.learner.loss_weights, strict=True)]
                ).sum()
                if not total.requires_grad:
                    raise LfanError("No objective depends on a part that is trained. Check training.frozen.")
                (total * processes.count()).backward()  # DistributedDataParallel takes the mean
            shares.append(torch.cat([total[None], losses]).detach())
        return torch.stack(shares).sum(dim=0)


def _by_part_name(named: Iterable[tuple[str, Value]]) -> dict[str, Value]:
    return {name.removeprefix("model."): value for name, value in named}
