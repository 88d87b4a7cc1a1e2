"""The recurrent decoder's attention. `prepare` runs once for a video, `forward` at every word.

H is the width of the query, and a that of the additive attention.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lfan.models.layers.masking import masked_softmax
from lfan.models.ops.packing import positionwise
from lfan.models.ops.repeated import product, repeated
from lfan.structures import Memory, Tracks


class MemoryKeys(NamedTuple):
    keys: Tensor  # [B, K, D]
    values: Tensor  # [B, K, D]
    mask: Tensor  # [B, 1, K]


class MemoryAttention(nn.Module):
    """One head of scaled dot-product attention."""

    def __init__(self, query_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width, bias=False)
        self.key = nn.Linear(width, width, bias=False)
        # With one head, the value and output projections multiply to one matrix, so there is only this.
        self.value = nn.Linear(width, width, bias=False)
        self.norm = nn.LayerNorm(width)

    def prepare(self, memory: Memory) -> MemoryKeys:
        keys = self.key(memory.values) / memory.values.shape[-1] ** 0.5
        return MemoryKeys(keys, self.value(memory.values), memory.mask[:, None])

    def forward(self, query: Tensor, memory: MemoryKeys) -> tuple[Tensor, Tensor]:
        """`query` [B, C, H] to a context [B, C, D] and weights [B, C, K]."""
        weights = masked_softmax(positionwise(self.query)(query) @ memory.keys.mT, memory.mask)
        return self.norm(torch.tanh(weights @ memory.values)), weights


class TrackKeys(NamedTuple):
    frame_keys: Tensor  # [B, 1, T·a]
    frame_mask: Tensor  # [B, 1, T]
    track_keys: Tensor  # [B, T, N·a]
    track_mask: Tensor  # [B, 1, N]
    values: Tensor  # [B, T·N, D]


class TrackAttention(nn.Module):
    """Temporal attention merges each track along time; spatial attention then chooses among the tracks."""

    def __init__(self, query_width: int, frame_width: int, track_width: int, width: int) -> None:
        super().__init__()
        self.frame_key = nn.Linear(frame_width, width, bias=False)
        self.track_key = nn.Linear(track_width, width, bias=False)
        self.temporal = _AdditiveScore(query_width, width)
        self.spatial = _AdditiveScore(query_width, width)

    def prepare(self, frames: Memory, tracks: Tracks) -> TrackKeys:
        # The key of a weighted sum of regions is the weighted sum of their keys, so keys are made once.
        return TrackKeys(
            frame_keys=self.frame_key(frames.values).flatten(1)[:, None],
            frame_mask=frames.mask[:, None],
            track_keys=repeated(self.track_key(tracks.values).flatten(2)),
            track_mask=tracks.mask.any(dim=1, keepdim=True),
            values=repeated(tracks.values.flatten(1, 2)),
        )

    def forward(self, query: Tensor, tracks: TrackKeys) -> tuple[Tensor, Tensor, Tensor]:
        """`query` [B, C, H] to a context [B, C, D], frame weights [B, C, T] and track weights [B, C, N]."""
        when = masked_softmax(self.temporal(query, tracks.frame_keys), tracks.frame_mask)
        where = masked_softmax(self.spatial(query, product(when, tracks.track_keys)), tracks.track_mask)
        return product((when[..., None] * where[..., None, :]).flatten(2), tracks.values), when, where


class _AdditiveScore(nn.Module):
    def __init__(self, query_width: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(query_width, width)
        self.score = nn.Linear(width, 1, bias=False)

    @positionwise
    def forward(self, query: Tensor, keys: Tensor) -> Tensor:
        """`query` [..., H] and `keys` [..., K·a] to scores [..., K]."""
        keys = keys.unflatten(-1, (-1, self.score.in_features))
        return self.score((keys + self.query(query)[..., None, :]).tanh_())[..., 0]
