"""Post-norm Transformer pieces, with ST2's learnt bias for each head and key position."""

from typing import NamedTuple, Self

import torch
from pydantic import PositiveInt, model_validator
from torch import Tensor, nn

from lfan.config.schema import PartConfig, Probability
from lfan.models.layers.masking import masked_softmax
from lfan.models.ops.packing import positionwise
from lfan.runtime.errors import LfanError


class TransformerConfig(PartConfig):
    width: PositiveInt = 768
    heads: PositiveInt = 12
    feedforward_width: PositiveInt | None = None  # None is four times the width
    dropout: Probability = 0.1

    @model_validator(mode="after")
    def _heads_divide_the_width(self) -> Self:
        if self.width % self.heads:
            raise ValueError(f"`heads` ({self.heads}) must divide `width` ({self.width})")
        return self


class KeysValues(NamedTuple):
    keys: Tensor  # [..., heads, K, D / heads]
    values: Tensor


class Attention(nn.Module):
    """Attention, dropout, the residual and the norm. Keys are made apart, so that they can be cached."""

    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(config.width, config.width)
        self.key = nn.Linear(config.width, config.width, bias=False)  # the softmax would cancel a bias
        self.value = nn.Linear(config.width, config.width)
        self.output = nn.Linear(config.width, config.width)
        self.dropout = nn.Dropout(config.dropout)
        self.norm = nn.LayerNorm(config.width)

    def keys_values(self, source: Tensor) -> KeysValues:
        """Of `source` [..., K, D]."""
        keys, values = self._project_source(source)
        return KeysValues(self._by_head(keys), self._by_head(values))

    def forward(
        self, states: Tensor, source: KeysValues, mask: Tensor, bias: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """`states` [..., Q, D] to new states, and weights [..., heads, Q, K].

        `mask` broadcasts to the weights, and `bias` is [heads, K]. States [B, C, L, D] may attend to one
        source for each video. They are then one sequence of Q = C·L queries, so the source is never copied.
        """
        queries = positionwise(self.query)(states).flatten(source.keys.ndim - 3, -2)
        queries = self._by_head(queries)
        scores = (queries / queries.shape[-1] ** 0.5) @ source.keys.mT
        weights = masked_softmax(scores if bias is None else scores + bias[:, None], mask)
        attended = (weights @ source.values).transpose(-3, -2).reshape(states.shape)
        return self._add_and_norm(states, attended), weights

    @positionwise
    def _project_source(self, source: Tensor) -> tuple[Tensor, Tensor]:
        return self.key(source), self.value(source)

    @positionwise
    def _add_and_norm(self, states: Tensor, attended: Tensor) -> Tensor:
        return self.norm(states + self.dropout(self.output(attended)))

    def _by_head(self, states: Tensor) -> Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(-3, -2)


class FeedForward(nn.Module):
    def __init__(self, config: TransformerConfig) -> None:
        super().__init__()
        inner = config.feedforward_width or 4 * config.width
        self.layers = nn.Sequential(
            nn.Linear(config.width, inner),
            nn.GELU(),
            nn.Linear(inner, config.width),
            nn.Dropout(config.dropout),
        )
        self.norm = nn.LayerNorm(config.width)

    @positionwise
    def forward(self, states: Tensor) -> Tensor:
        return self.norm(states + self.layers(states))


class KeyBias(nn.Module):
    """One number for each head and key position, the same for every query."""

    def __init__(self, heads: int, positions: int) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(heads, positions))

    def forward(self, keys: int) -> Tensor:
        """[heads, keys]. Keys beyond the table have no bias."""
        return nn.functional.pad(self.bias, (0, keys - self.bias.shape[1]))


class LearntPositions(nn.Module):
    def __init__(self, positions: int, width: int, setting: str) -> None:
        super().__init__()
        self.table = nn.Parameter(0.02 * torch.randn(positions, width))
        self.setting = setting

    def forward(self, states: Tensor, first: int = 0) -> Tensor:
        """Add positions to `states` [..., L, D], which begin at position `first`."""
        end = first + states.shape[-2]
        if end > len(self.table):
            raise LfanError(f"{self.setting} is {len(self.table)}, but {end} positions are needed. Raise it.")
        return states + self.table[first:end]


class EncoderBlock(nn.Module):
    def __init__(self, config: TransformerConfig, biased_keys: int | None) -> None:
        super().__init__()
        self.attention = Attention(config)
        self.key_bias = KeyBias(config.heads, biased_keys) if biased_keys else None
        self.feedforward = FeedForward(config)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        """`states` [B, T, D] and `mask` [B, T] to [B, T, D]."""
        bias = self.key_bias(mask.shape[1]) if self.key_bias else None
        states, _ = self.attention(states, self.attention.keys_values(states), mask[:, None, None], bias)
        return self.feedforward(states)
