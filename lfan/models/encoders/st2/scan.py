"""Mamba's selective scan (Gu and Dao, 2023), in plain PyTorch. E is the inner width, n the state's size."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.layers.masking import zero_padding
from lfan.runtime.devices import full_precision

INITIAL_STEP_RANGE = (0.001, 0.1)


def selective_scan(inputs: Tensor, steps: Tensor, rates: Tensor, write: Tensor, read: Tensor) -> Tensor:
    """h ← exp(−step · rate) h + step · write · input, and out comes read · h.

    `inputs` and `steps` [B, T, E]; `rates` [n, E]; `write` and `read` [B, T, n]. Returns [B, T, E].
    """
    inputs, steps, write, read = (part.to(rates.dtype) for part in (inputs, steps, write, read))
    decay = -rates / math.log(2)  # for exp2, which is faster than exp on some CPUs
    state, outputs = inputs.new_zeros(len(inputs), *decay.shape), []
    by_frame = (part[:, :, None].unbind(1) for part in (steps, steps * inputs, write, read))
    with full_precision(inputs.device):  # mixed precision would cast the state at every frame
        for step, scaled, b, c in zip(*by_frame, strict=True):
            state = ((step * decay).exp2_() * state).addcmul_(b.mT, scaled)
            outputs.append(c @ state)
    return torch.cat(outputs, dim=1)


class Scan(nn.Module):
    """One direction: a causal convolution, then a scan whose step, write and read depend on the input."""

    def __init__(self, inner: int, state_size: int, rank: int, kernel: int) -> None:
        super().__init__()
        self.sizes = [rank, state_size, state_size]
        self.convolution = nn.Conv1d(inner, inner, kernel, groups=inner, padding=kernel - 1)
        self.select = nn.Linear(inner, sum(self.sizes), bias=False)
        self.step = nn.Linear(rank, inner)
        self.log_rates = nn.Parameter(torch.arange(1.0, state_size + 1).log()[:, None].repeat(1, inner))
        self.skip = nn.Parameter(torch.ones(inner))
        with torch.no_grad():
            steps = torch.empty(inner).uniform_(*map(math.log, INITIAL_STEP_RANGE)).exp()
            self.step.bias.copy_(steps.expm1().log())  # the inverse of softplus

    def forward(self, inputs: Tensor, mask: Tensor, backwards: bool = False) -> Tensor:
        """`inputs` [B, T, E] and `mask` [B, T] to [B, T, E]."""
        if backwards:
            return self(inputs.flip(1), mask.flip(1)).flip(1)
        inputs = F.silu(self.convolution(zero_padding(inputs, mask).mT)[..., : mask.shape[1]].mT.contiguous())
        low_rank_steps, write, read = self.select(inputs).split(self.sizes, dim=-1)
        # A step of zero leaves the state as it is, so padding is passed over in either direction.
        steps = zero_padding(F.softplus(self.step(low_rank_steps)), mask)
        return selective_scan(inputs, steps, self.log_rates.exp(), write, read) + self.skip * inputs
