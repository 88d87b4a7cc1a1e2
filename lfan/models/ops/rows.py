"""Reordering rows of features."""

import torch
from torch import Tensor

from lfan.models.ops.choice import use_fast


def take_rows(values: Tensor, index: Tensor) -> Tensor:
    """From `values` [..., N, D], the rows `index` [..., K]. The plain form indexes every channel."""
    if not use_fast("rows", values):
        return values.take_along_dim(index[..., None], dim=-2)
    firsts = torch.arange(0, values.shape[:-1].numel(), values.shape[-2], device=index.device)
    rows = firsts[:, None] + index.flatten(0, -2)
    return values.flatten(0, -2).index_select(0, rows.flatten()).unflatten(0, index.shape)
