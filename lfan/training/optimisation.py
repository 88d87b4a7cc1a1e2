"""The optimiser, its schedule, and the moving average of the weights."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from lfan.training.config import TrainingConfig


def is_decayed(name: str, weights: Tensor) -> bool:
    """Weight decay applies to matrices, but not to biases, gains or a scan's rates."""
    return weights.ndim >= 2 and not name.endswith(("bias", "log_rates"))


class Optimiser:
    """AdamW on the `parameters` that are not frozen, each at the rate of the innermost part that holds it."""

    def __init__(self, parameters: Mapping[str, nn.Parameter], config: TrainingConfig) -> None:
        self.config = config
        groups: dict[tuple[float, bool], dict[str, nn.Parameter]] = {}
        for name, parameter in parameters.items():
            if parameter.requires_grad:
                parts = [part for part in config.part_lr if f"{name}.".startswith(f"{part}.")]
                rate = config.part_lr[max(parts, key=len)] if parts else config.lr
                groups.setdefault((rate, is_decayed(name, parameter)), {})[name] = parameter
        self.rates = [rate for rate, _ in groups]
        self.parameters = {name: each for group in groups.values() for name, each in group.items()}
        settings = [
            {"params": list(group.values()), "weight_decay": config.weight_decay * decayed}
            for (_, decayed), group in groups.items()
        ]
        self.adam = torch.optim.AdamW(settings, fused=True)

    def step(self, share_of_rate: float = 1.0) -> None:
        """Apply the accumulated gradients, and clear them."""
        for group, rate in zip(self.adam.param_groups, self.rates, strict=True):
            group["lr"] = rate * share_of_rate
        nn.utils.clip_grad_value_(self.parameters.values(), self.config.clip_value)
        self.adam.step()
        self.adam.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        """Adam's moments by parameter name, so that they don't depend on how parameters are grouped."""
        return {
            name: self.adam.state[each] for name, each in self.parameters.items() if each in self.adam.state
        }

    def load_state_dict(self, moments: Mapping[str, Any]) -> None:
        state = {number: moments[name] for number, name in enumerate(self.parameters) if name in moments}
        self.adam.load_state_dict(self.adam.state_dict() | {"state": state})


def share_of_rate(config: TrainingConfig, step: int, steps_per_epoch: int) -> float:
    """The schedule. It is a function of the step alone, counted from 0, so it has no state to save."""
    total = config.epochs * steps_per_epoch
    warmup = int(config.warmup * total)
    if step < warmup:
        return (step + 1) / warmup
    if config.schedule == "linear":
        return (total - step) / (total - warmup)
    return 0.5 ** (step // steps_per_epoch // config.halve_every)


@torch.no_grad()
def blend_into(average: nn.Module, newest: nn.Module, decay: float) -> None:
    """One step of an exponential moving average. Buffers, such as BatchNorm's statistics, are copied."""
    get_ema_multi_avg_fn(decay)([*average.parameters()], [*newest.parameters()], None)
    for own, other in zip(average.buffers(), newest.buffers(), strict=True):
        own.copy_(other)
