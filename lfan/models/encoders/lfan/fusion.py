"""Relation-matrix fusion: the paper's equations 2 to 4."""

import torch
from torch import Tensor, nn

from lfan.models.layers.masking import masked_softmax
from lfan.structures import Memory


class RelationFusion(nn.Module):
    """Each frame attends to the objects of all frames, under a learnt temperature for each channel."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.log_temperature = nn.Parameter(torch.zeros(width))

    def forward(self, frames: Tensor, objects: Memory) -> Tensor:
        """`frames` [B, T, d] and objects [B, T·N, d] to [B, T, 2d]."""
        temperature = frames.shape[-1] ** 0.5 * self.log_temperature.exp()
        relation = masked_softmax((frames / temperature) @ objects.values.mT, objects.mask[:, None])
        return torch.cat([frames, relation @ objects.values], dim=-1)
