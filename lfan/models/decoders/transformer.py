"""ST2's decoder: a post-norm Transformer with a key/value cache."""

from math import prod
from typing import NamedTuple, cast

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lfan.models.decoders.base import Decoder, Step
from lfan.models.layers.masking import masked_mean
from lfan.models.layers.transformer import (
    Attention,
    FeedForward,
    KeyBias,
    KeysValues,
    LearntPositions,
    TransformerConfig,
)
from lfan.models.ops.packing import Packing
from lfan.models.ops.rows import take_rows
from lfan.structures import Encoded, EncodedWidths


class _LayerState(NamedTuple):
    video: KeysValues  # [B, heads, K, ·]: every memory and the tracks, end to end
    video_bias: Tensor | None  # [heads, K]
    past: KeysValues | None  # [B, C, heads, tokens so far, ·]


class _State(NamedTuple):
    layers: list[_LayerState]
    video_mask: Tensor  # [B, 1, 1, K]
    sizes: dict[str, int]  # how K divides
    position: int


class TransformerDecoder(Decoder):
    """Attends to every memory at once, and to each track's mean over time."""

    class Config(TransformerConfig, Decoder.Config):
        layers: PositiveInt = 2
        embedding_width: PositiveInt | None = None  # None is the width
        max_positions: PositiveInt = 64  # the longest caption's tokens, and one
        biased_keys: PositiveInt | None = 64  # how many entries of each memory get the per-head bias
        tie_embedding: bool = False

    def __init__(self, config: Config, encoded: EncodedWidths, vocabulary_size: int) -> None:
        super().__init__()
        width, embedded = config.width, config.embedding_width or config.width

        def adapter(inputs: int, outputs: int) -> nn.Module:
            return nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

        self.memory_names = list(encoded.memories)
        self.memory_adapters = nn.ModuleList(adapter(size, width) for size in encoded.memories.values())
        self.track_adapter = adapter(encoded.tracks, width) if encoded.tracks else None
        self.embedding = nn.Embedding(vocabulary_size, embedded)
        nn.init.normal_(self.embedding.weight, std=0.02)
        self.from_embedding = adapter(embedded, width)
        self.positions = LearntPositions(config.max_positions, width, "model.decoder.max_positions")
        self.input_norm = nn.Sequential(nn.LayerNorm(width), nn.Dropout(config.dropout))
        self.layers = nn.ModuleList(_Layer(config, len(encoded.memories)) for _ in range(config.layers))
        self.tied = config.tie_embedding
        self.output = adapter(width, embedded) if self.tied else nn.Linear(width, vocabulary_size, bias=False)
        self.output_bias = nn.Parameter(torch.zeros(vocabulary_size))

    def seed_prior(self, log_frequencies: Tensor) -> None:
        self.output_bias.data.copy_(log_frequencies)

    def forward(self, encoded: Encoded, previous: Tensor) -> Tensor:
        going = Packing.of(previous, self.special_ids)
        return going.unpack(self._advance(self.start(encoded, previous.shape[1]), previous, going)[0])

    def logits(self, states: Tensor) -> Tensor:
        if self.tied:
            return nn.functional.linear(self.output(states), self.embedding.weight, self.output_bias)
        return nn.functional.linear(states, cast(nn.Linear, self.output).weight, self.output_bias)

    def start(self, encoded: Encoded, hypotheses: int) -> _State:
        values, masks = [], {}
        for name, adapter in zip(self.memory_names, self.memory_adapters, strict=True):
            values.append(adapter(encoded.memories[name].values))
            masks[f"memory.{name}"] = encoded.memories[name].mask
        if self.track_adapter and (tracks := encoded.tracks):
            values.append(self.track_adapter(masked_mean(tracks.values.transpose(1, 2), tracks.mask.mT)))
            masks["tracks"] = tracks.mask.any(dim=1)
        sizes = {name: mask.shape[1] for name, mask in masks.items()}
        video = torch.cat(values, dim=1)
        layers = [cast(_Layer, layer).start(video, list(sizes.values())) for layer in self.layers]
        return _State(layers, torch.cat(list(masks.values()), dim=1)[:, None, None], sizes, position=0)

    def step(self, state: _State, previous: Tensor) -> Step:
        going = Packing.of(previous[..., None], self.special_ids)
        states, state, weights = self._advance(state, previous[..., None], going)
        logits = going.unpack(self.logits(states))[:, :, 0]
        by_source = weights.mean(dim=1).split(list(state.sizes.values()), dim=-1)
        return Step(logits, state, dict(zip(state.sizes, by_source, strict=True)))

    def reorder(self, state: _State, parents: Tensor) -> _State:
        def follow(part: Tensor) -> Tensor:
            return take_rows(part.flatten(2), parents).unflatten(2, part.shape[2:])

        layers = [
            layer._replace(past=layer.past and KeysValues(*map(follow, layer.past))) for layer in state.layers
        ]
        return state._replace(layers=layers)

    def _advance(self, state: _State, tokens: Tensor, going: Packing) -> tuple[Tensor, _State, Tensor]:
        """`tokens` [B, C, L] to packed states [R, D], and the last layer's weights [B, heads, C·L, K]."""
        words = self.positions(self.from_embedding(self.embedding(tokens)), state.position)
        states = self.input_norm(going.pack(words))
        end = state.position + tokens.shape[-1]
        causal = tokens.new_ones(tokens.shape[-1], end, dtype=torch.bool).tril(state.position)
        layers = []
        for layer, before in zip(self.layers, state.layers, strict=True):
            states, after, weights = layer(states, before, causal, state.video_mask, going)
            layers.append(after)
        return states, state._replace(layers=layers, position=end), weights


class _Layer(nn.Module):
    def __init__(self, config: TransformerDecoder.Config, memories: int) -> None:
        super().__init__()
        self.self_attention = Attention(config)
        self.cross_attention = Attention(config)
        # A table for each memory, so that padding one doesn't shift the positions of the next.
        keys = config.biased_keys
        self.key_biases = nn.ModuleList(
            [KeyBias(config.heads, keys) for _ in range(memories)] if keys else []
        )
        self.feedforward = FeedForward(config)

    def start(self, video: Tensor, sizes: list[int]) -> _LayerState:
        bias = None
        if self.key_biases:
            bias = torch.cat(
                [table(size) for table, size in zip(self.key_biases, sizes, strict=False)], dim=1
            )
            bias = nn.functional.pad(bias, (0, video.shape[1] - bias.shape[1]))  # tracks have no order
        return _LayerState(self.cross_attention.keys_values(video), bias, past=None)

    def forward(
        self, states: Tensor, state: _LayerState, causal: Tensor, video_mask: Tensor, going: Packing
    ) -> tuple[Tensor, _LayerState, Tensor]:
        text = self.self_attention.keys_values(states, going)
        if state.past:
            text = KeysValues(*(torch.cat(parts, dim=-2) for parts in zip(state.past, text, strict=True)))
        states, _ = self.self_attention(states, text, causal, packing=going)
        # A video's captions query its keys as one sequence, so the keys are never copied.
        by_video = going._replace(shape=(going.shape[0], prod(going.shape[1:])))
        states, weights = self.cross_attention(states, state.video, video_mask, state.video_bias, by_video)
        return self.feedforward(states), state._replace(past=text), weights
