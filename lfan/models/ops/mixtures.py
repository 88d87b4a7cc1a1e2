"""A linear layer and a set norm, applied to many mixtures of a few parts."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.layers.masking import SetNorm, masked_mean, zero_padding
from lfan.models.ops.choice import use_fast


def normed_mixtures(norm: SetNorm, linear: nn.Linear, shares: Tensor, parts: Tensor, mask: Tensor) -> Tensor:
    """`norm(linear(shares @ parts), mask)`, for `shares` [..., K, R] and `parts` [..., R, c].

    R is much less than K. So the fast path applies the layer to the R parts, takes the norm's statistics
    from the two factors, and writes the K wide members only once.
    """
    if not use_fast("mixtures", parts):
        return norm(linear(shares @ parts), mask)
    # The layer's bias is one more part, of which each member has a share of 1.
    parts, shares = F.linear(parts, linear.weight), F.pad(shares, (0, 1), value=1)
    parts = torch.cat([parts, linear.bias.expand_as(parts[..., :1, :])], dim=-2)

    part_means = parts.mean(dim=-1, keepdim=True)
    parts, means = parts - part_means, shares @ part_means
    offsets = means - masked_mean(means, mask)[..., None]  # of each member's mean from the set's
    within = (shares @ (parts @ parts.mT) * shares).sum(dim=-1, keepdim=True) / parts.shape[-1]
    scale = (masked_mean(within.clamp(min=0) + offsets.square(), mask)[..., None] + norm.eps).rsqrt()
    shares = torch.cat([shares * scale, offsets * scale, torch.ones_like(offsets)], dim=-1)
    gain_and_bias = torch.stack([norm.weight, norm.bias]).expand(*parts.shape[:-2], -1, -1)
    return zero_padding(shares, mask) @ torch.cat([parts * norm.weight, gain_and_bias], dim=-2)
