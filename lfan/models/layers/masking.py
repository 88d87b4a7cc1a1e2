"""Operations that leave padding out."""

import torch
from torch import Tensor, nn

from lfan.runtime import processes
from lfan.runtime.devices import sum_over_processes


def zero_padding(values: Tensor, mask: Tensor) -> Tensor:
    """`values` [..., D] with zeros, even in place of NaN, where `mask` [...] is False."""
    if values.is_cpu and mask.all():  # asking would stall a GPU's queue
        return values
    return torch.where(mask[..., None], values, 0)


def masked_mean(values: Tensor, mask: Tensor) -> Tensor:
    """The mean of `values` [..., K, D] over the valid entries of `mask` [..., K]; zero if there are none."""
    return zero_padding(values, mask).sum(dim=-2) / mask.sum(dim=-1, keepdim=True).clamp(min=1)


def masked_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis. A row with nothing valid gives zeros."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim=-1) * mask


class MaskedBatchNorm(nn.BatchNorm1d):
    """Batch norm over the valid rows of [..., D]. Padding stays out of the statistics, and comes out zero."""

    def forward(self, values: Tensor, mask: Tensor | None = None) -> Tensor:
        mask = values.new_ones(values.shape[:-1], dtype=torch.bool) if mask is None else mask
        if not values.is_cpu or processes.count() > 1:
            return self.by_sums(values, mask)
        rows = values[mask]
        # Batch norm refuses to train on one row. Two copies have the same mean.
        rows = super().forward(rows.repeat(2, 1))[:1] if len(rows) == 1 else super().forward(rows)
        return torch.zeros_like(values).index_put((mask,), rows)

    def by_sums(self, values: Tensor, mask: Tensor) -> Tensor:
        """The same, over the rows of all processes, and without picking rows, for which a GPU must stop."""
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

    def __init__(self, width: int, initial_gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((width,), initial_gain))
        self.bias = nn.Parameter(torch.zeros(width))

    def forward(self, values: Tensor) -> Tensor:
        """`values` [..., K, D], with no padding."""
        shape = values.shape[-2:]
        return nn.functional.layer_norm(values, shape, self.weight.expand(shape), self.bias.expand(shape))

    def of_mixtures(self, shares: Tensor, parts: Tensor, mask: Tensor) -> Tensor:
        """The same for the members `shares` [..., K, R] @ `parts` [..., R, D], padded by `mask` [..., K].

        R is small, so everything is done to the two factors, and the members are written only once.
        """
        part_means = parts.mean(dim=-1, keepdim=True)
        parts, means = parts - part_means, shares @ part_means
        offsets = means - masked_mean(means, mask)[..., None]  # of each member's mean from the set's
        within = (shares @ (parts @ parts.mT) * shares).sum(dim=-1, keepdim=True) / parts.shape[-1]
        scale = (masked_mean(within.clamp(min=0) + offsets.square(), mask)[..., None] + 1e-5).rsqrt()
        shares = torch.cat([shares * scale, offsets * scale, torch.ones_like(offsets)], dim=-1)
        gain_and_bias = torch.stack([self.weight, self.bias]).expand(*parts.shape[:-2], -1, -1)
        return zero_padding(shares, mask) @ torch.cat([parts * self.weight, gain_and_bias], dim=-2)
