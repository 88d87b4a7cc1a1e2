"""Operations that leave padding out."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.ops.choice import use_fast
from lfan.runtime.devices import sum_over_processes


def zero_padding(values: Tensor, mask: Tensor) -> Tensor:
    """`values` [..., D] with zeros, even for NaN, where `mask` [...] is False. It need not be a copy."""
    if use_fast("packing", values) and mask.shape == values.shape[:-1] and mask.all():
        return values
    return torch.where(mask[..., None], values, 0)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of `values` [..., K, D] over the valid entries of `mask` [..., K]; zero if there are none."""
    return zero_padding(values, mask).sum(dim=-2) / mask.sum(dim=-1, keepdim=True).clamp(min=1)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis. A row with nothing valid gives zeros."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim=-1) * mask


class MaskedBatchNorm(nn.BatchNorm1d):
    """Batch norm over the valid rows of all processes. Padding comes out zero."""

    def forward(self, values: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        """`values` [..., D] and `mask` [...] to [..., D]."""
        rows, valid = zero_padding(values, mask).flatten(0, -2).float(), mask.flatten()
        assert self.running_mean is not None and self.running_var is not None
        mean, variance = self.running_mean, self.running_var
        if self.training:
            count = sum_over_processes(valid.sum()).clamp(min=1)
            mean = sum_over_processes(rows.sum(dim=0)) / count
            variance = sum_over_processes(zero_padding(rows - mean, valid).square().sum(dim=0)) / count
            assert self.momentum is not None and self.num_batches_tracked is not None
            self.running_mean.lerp_(mean.detach(), self.momentum)
            self.running_var.lerp_(variance.detach() * count / (count - 1).clamp(min=1), self.momentum)
            self.num_batches_tracked.add_(1)
        rows = (rows - mean) * (variance + self.eps).rsqrt() * self.weight + self.bias
        return zero_padding(rows.view(values.shape), mask).to(values.dtype)


class SetNorm(nn.Module):
    """Layer norm over the members and channels of a set together, which keeps members' relative sizes."""

    eps = 1e-5

    def __init__(self, width: int, initial_gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((width,), initial_gain))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        """`values` [..., K, D]. Members outside `mask` [..., K] are not counted, and come out zero."""
        if mask is None:
            shape = values.shape[-2:]
            return F.layer_norm(values, shape, self.weight.expand(shape), self.bias.expand(shape), self.eps)
        centred = values - masked_mean(values.mean(dim=-1, keepdim=True), mask)[..., None]
        variance = masked_mean(centred.square().mean(dim=-1, keepdim=True), mask)[..., None]
        return zero_padding(centred * (variance + self.eps).rsqrt() * self.weight + self.bias, mask)
