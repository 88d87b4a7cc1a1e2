"""One round of messages among the M regions of each frame."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from lfan.models.layers.masking import SetNorm


class RegionMessages(nn.Module):
    """Every region hears from every region of its frame, itself included, weighted by attention."""

    def __init__(self, width: int, dense: bool) -> None:
        super().__init__()
        self.exchange: Callable[..., Tensor] = _all_pairs
        if not dense:
            from lfan.models.encoders.lfan.edge_messages import EdgeMessages  # loads torch-geometric

            self.exchange = EdgeMessages()
        self.content = nn.Linear(width, width)
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)  # the softmax would cancel a bias
        self.message_norm = SetNorm(width)
        self.update_bias = nn.Parameter(torch.zeros(width))
        self.update_norm = SetNorm(width)

    def forward(self, nodes: Tensor) -> Tensor:
        """[B, T, M, c] to the same shape."""
        # W(v_i + v_j) = W v_i + W v_j, so W is applied to M nodes and not to M² pairs.
        received = self.exchange(self.content(nodes), self.query(nodes), self.key(nodes), self.message_norm)
        return self.update_norm(nodes + torch.relu(received + self.update_bias))


def _all_pairs(content: Tensor, query: Tensor, key: Tensor, norm: nn.Module) -> Tensor:
    """What each node receives, [B, T, M, c] like the three inputs. `norm` sees each frame's messages."""
    pairs = (content[..., :, None, :] + content[..., None, :, :]).relu_()  # [B, T, M, M, c]
    messages = norm(pairs.flatten(-3, -2)).view_as(pairs)
    weights = (query @ key.mT).softmax(dim=-1)
    return (weights[..., None, :] @ messages)[..., 0, :]
