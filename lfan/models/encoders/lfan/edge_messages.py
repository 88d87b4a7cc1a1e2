"""DyReg's messages as torch-geometric's message passing. `messages.py` has the same maths in a dense form."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax


class EdgeMessages(MessagePassing):
    def forward(self, content: Tensor, query: Tensor, key: Tensor, norm: nn.Module) -> Tensor:
        """What each node receives, [B, T, M, c] like the three inputs. `norm` sees each frame's messages."""
        count = content.shape[-2]
        ids = torch.arange(content.shape[:-1].numel(), device=content.device).view(-1, count)
        edges = torch.stack([ids.repeat(1, count).flatten(), ids.repeat_interleave(count)])  # frame by frame
        received = self.propagate(
            edges,
            content=content.flatten(0, -2),
            query=query.flatten(0, -2),
            key=key.flatten(0, -2),
            norm=norm,
            edges_per_frame=count * count,
        )
        return received.view_as(content)

    def message(
        self,
        content_i: Tensor,
        content_j: Tensor,
        query_i: Tensor,
        key_j: Tensor,
        index: Tensor,
        size_i: int,
        norm: nn.Module,
        edges_per_frame: int,
    ) -> Tensor:
        by_frame = torch.relu(content_i + content_j).unflatten(0, (-1, edges_per_frame))
        weights = softmax((query_i * key_j).sum(dim=-1), index, num_nodes=size_i)
        return weights[:, None] * norm(by_frame).flatten(0, 1)
