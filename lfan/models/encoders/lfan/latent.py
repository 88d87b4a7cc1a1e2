"""The latent graph: the paper's equations 7 and 8."""

from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.layers.masking import MaskedBatchNorm
from lfan.structures import Memory

INITIAL_EDGE = 3.0  # the mean weight of an edge from a frame to a node, in standard deviations


class LatentGraph(nn.Module):
    """Gathers the frames into K latent nodes, which then attend to each other."""

    def __init__(self, width: int, nodes: int, dropout: float, residual: bool) -> None:
        super().__init__()
        self.residual = residual
        self.edges = nn.Linear(width, nodes, bias=False)  # the paper's 1 × 1 convolution
        self.edge_norm = MaskedBatchNorm(nodes)
        # A node is a sum of frames weighted by their edges, and one clip's frames have much the same edges.
        # With a bias of zero, half of the clips would have only negative edges, which flips the node's sign
        # at random, and training would learn to ignore the nodes. This bias starts the edges positive.
        nn.init.constant_(self.edge_norm.bias, INITIAL_EDGE)
        self.node_norm = nn.LayerNorm(width)
        self.attention = nn.MultiheadAttention(width, num_heads=1, bias=False, batch_first=True)
        self.dropout = nn.Dropout(dropout)
        self.output_norm = nn.LayerNorm(width)

    def forward(self, frames: Tensor, mask: Tensor) -> Memory:
        """`frames` [B, T, d] and `mask` [B, T] to a memory [B, K, d]."""
        edges = F.gelu(self.edge_norm(self.edges(frames), mask))
        nodes = self.node_norm(F.normalize(edges, dim=1).mT @ frames)
        mixed = self.dropout(self.attention(nodes, nodes, nodes, need_weights=False)[0])
        nodes = self.output_norm(nodes + mixed if self.residual else mixed)
        return Memory(nodes, mask.new_ones(nodes.shape[:2]))
