"""One round of messages among the M regions of each frame, in a dense and in a message-passing form."""

import torch
from torch import Tensor, nn
from torch_geometric.nn import MessagePassing
from torch_geometric.utils import softmax

from lfan.models.layers.masking import SetNorm


class RegionMessages(MessagePassing):
    """Every region hears from every region of its frame, itself included, weighted by attention."""

    def __init__(self, width: int, dense: bool) -> None:
        super().__init__(aggr="sum")
        self.dense = dense
        self.content = nn.Linear(width, width)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)  # the softmax would cancel a bias
        self.message_norm = SetNorm(width)
        self.update_bias = nn.Parameter(torch.zeros(width))
        self.update_norm = SetNorm(width)

    def forward(self, nodes: Tensor) -> Tensor:
        """[B, T, M, c] to the same shape."""
        # W(v_i + v_j) = W v_i + W v_j, so W is applied to M nodes and not to M² pairs.
        parts = self.content(nodes), self.query(nodes), self.key(nodes)
        received = self._all_pairs(*parts) if self.dense else self._over_edges(*parts)
        return self.update_norm(nodes + torch.relu(received + self.update_bias))

    def _all_pairs(self, content: Tensor, query: Tensor, key: Tensor) -> Tensor:
        pairs = (content[..., :, None, :] + content[..., None, :, :]).relu_()  # [B, T, M, M, c]
        messages = self.message_norm(pairs.flatten(-3, -2)).view_as(pairs)
        weights = (query @ key.mT).softmax(dim=-1)
        return (weights[..., None, :] @ messages)[..., 0, :]

    def _over_edges(self, content: Tensor, query: Tensor, key: Tensor) -> Tensor:
        count = content.shape[-2]
        ids = torch.arange(content.shape[:-1].numel(), device=content.device).view(-1, count)
        edges = torch.stack([ids.repeat(1, count).flatten(), ids.repeat_interleave(count)])  # frame by frame
        received = self.propagate(
            edges,
            content=content.flatten(0, -2),
            query=query.flatten(0, -2),
            key=key.flatten(0, -2),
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
        edges_per_frame: int,
    ) -> Tensor:
        by_frame = torch.relu(content_i + content_j).unflatten(0, (-1, edges_per_frame))
        weights = softmax((query_i * key_j).sum(dim=-1), index)
        return weights[:, None] * self.message_norm(by_frame).flatten(0, 1)
