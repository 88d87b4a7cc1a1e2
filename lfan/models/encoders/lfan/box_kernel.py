"""DyReg's tent kernel, averaged over boxes in closed form."""

import torch
from torch import Tensor

MIN_BOX_SIDE = 1e-3
# Added to every weight, so that a region that touches no box pools all of them evenly.
FLOOR = 1e-6


def tent_mean(low: Tensor, high: Tensor, centre: Tensor, half_width: Tensor) -> Tensor:
    """The mean of max(0, 1 - |x - centre| / half_width) for x in [low, high]."""

    def antiderivative(x: Tensor) -> Tensor:
        u = ((x - centre) / half_width).clamp(-1, 1)
        return u - u * u.abs() / 2

    return half_width * (antiderivative(high) - antiderivative(low)) / (high - low)


def box_kernel(boxes: Tensor, mask: Tensor, centres: Tensor, half_widths: Tensor) -> Tensor:
    """How much each of M regions pools from each box: [..., M, N], summing to 1 over the valid boxes.

    `boxes` [..., N, 4] and `mask` [..., N]; `centres` and `half_widths` [..., M, 2] as (x, y).
    """
    low, high = boxes[..., None, :, :].float().chunk(2, dim=-1)
    high = torch.maximum(high, low + MIN_BOX_SIDE)
    along = tent_mean(low, high, centres[..., None, :].float(), half_widths[..., None, :].float()).clamp(
        min=0
    )
    weights = (along[..., 0] * along[..., 1] + FLOOR) * mask[..., None, :]
    return weights / weights.sum(dim=-1, keepdim=True).clamp(min=FLOOR)
