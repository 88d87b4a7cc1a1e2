"""torch-geometric's GCN and GAT on the proposals of each frame, as alternatives to DyReg.

torch-geometric takes seconds to import, so it is imported only when one of them is built.
"""

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lfan.config.schema import PartConfig
from lfan.runtime.errors import LfanError
from lfan.structures import Stream


def overlap_edges(boxes: Tensor, mask: Tensor) -> Tensor:
    """Adjacency [..., N, N] of the valid `boxes` [..., N, 4] that overlap or touch."""
    reaches = (boxes[..., :, None, :2] <= boxes[..., None, :, 2:]).all(dim=-1)
    return reaches & reaches.mT & mask[..., :, None] & mask[..., None, :]


class _RegionGraph(nn.Module):
    """Residual graph convolutions. The dense layers avoid a copy of the features for every edge."""

    class Config(PartConfig):
        layers: PositiveInt = 1

    def __init__(self, convolutions: list[nn.Module], width: int) -> None:
        super().__init__()
        self.convolutions = nn.ModuleList(convolutions)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in convolutions)

    def forward(self, regions: Stream) -> tuple[Tensor, None]:
        """Proposals [B, T, N, d], with their mask and boxes, to [B, T, N, d]. There are no moving regions."""
        assert regions.boxes is not None
        nodes = regions.values.flatten(0, 1)
        adjacency = overlap_edges(regions.boxes, regions.mask).flatten(0, 1).to(nodes.dtype)
        for convolution, norm in zip(self.convolutions, self.norms, strict=True):
            nodes = norm(nodes + torch.relu(convolution(nodes, adjacency)))
        return nodes.view_as(regions.values), None


class RegionGcn(_RegionGraph):
    def __init__(self, config: _RegionGraph.Config, width: int) -> None:
        from torch_geometric.nn import DenseGCNConv

        super().__init__([DenseGCNConv(width, width) for _ in range(config.layers)], width)


class RegionGat(_RegionGraph):
    class Config(_RegionGraph.Config):
        heads: PositiveInt = 4

    def __init__(self, config: Config, width: int) -> None:
        from torch_geometric.nn import DenseGATConv

        if width % config.heads:
            raise LfanError(f"model.encoder.graph.heads ({config.heads}) must divide the width ({width}).")
        layers = [DenseGATConv(width, width // config.heads, config.heads) for _ in range(config.layers)]
        super().__init__(layers, width)
