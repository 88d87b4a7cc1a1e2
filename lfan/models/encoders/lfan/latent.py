"""The latent graph: the paper's equations 7 and 8."""

from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.layers.masking import MaskedBatchNorm, masked_mean, masked_softmax
from lfan.structures import Memory

Edges = Literal["softmax", "gelu"]
SHARPNESS = 3.0  # at the start, the deviation of a node's logits over one clip's frames
INITIAL_EDGE = 3.0  # the mean weight of an edge from a frame to a node, in standard deviations


class LatentGraph(nn.Module):
    """Gathers the frames into K latent nodes, which then attend to each other."""

    def __init__(
        self, width: int, nodes: int, dropout: float, edges: Edges, residual: bool, centring: bool
    ) -> None:
        super().__init__()
        self.residual, self.centring = residual, residual and centring
        self.edges = nn.Linear(width, nodes, bias=False)  # the paper's 1 × 1 convolution
        self.edge_norm = _GeluEdges(nodes) if edges == "gelu" else _SoftmaxEdges(nodes)
        self.node_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, num_heads=1, bias=False, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.output_norm = nn.LayerNorm(width)

    def forward(self, frames: Tensor, mask: Tensor) -> Memory:
        """`frames` [B, T, d] and `mask` [B, T] to a memory [B, K, d]."""
        nodes = self.node_norm(self.edge_norm(self.edges(frames), mask) @ frames)
        mixed = self.dropout(self.attention(nodes, nodes, nodes, need_weights=False)[0])
        if self.centring:  # training otherwise grows one message for all nodes, until it drowns them
            mixed = mixed - mixed.mean(dim=1, keepdim=True)
        nodes = self.output_norm(nodes + mixed if self.residual else mixed)
        return Memory(nodes, mask.new_ones(nodes.shape[:2]))


class _SoftmaxEdges(nn.Module):
    """Each node chooses among a clip's frames.

    Frames differ far less within a clip than between clips, so the scores are standardised within it.
    """

    def __init__(self, nodes: int) -> None:
        super().__init__()
        self.sharpness = nn.Parameter(torch.full((nodes,), SHARPNESS))

    def forward(self, scores: Tensor, mask: Tensor) -> Tensor:
        """`scores` [B, T, K] and `mask` [B, T] to weights [B, K, T]."""
        centred = scores - masked_mean(scores, mask)[:, None]
        deviation = (masked_mean(centred.square(), mask)[:, None] + 1e-3).sqrt()
        return masked_softmax((self.sharpness * centred / deviation).mT, mask[:, None])


class _GeluEdges(MaskedBatchNorm):
    """The paper's form. One clip's frames get much the same weights, so every node is nearly their mean."""

    def __init__(self, nodes: int) -> None:
        super().__init__(nodes)
        # With a bias of zero, half of the clips would have only negative edges, which flips the node's sign
        # at random, and training would learn to ignore the nodes. This bias starts the edges positive.
        nn.init.constant_(self.bias, INITIAL_EDGE)

    def forward(self, scores: Tensor, mask: Tensor) -> Tensor:  # type: ignore[override]
        """`scores` [B, T, K] and `mask` [B, T] to weights [B, K, T]."""
        return F.normalize(F.gelu(super().forward(scores, mask)), dim=1).mT
