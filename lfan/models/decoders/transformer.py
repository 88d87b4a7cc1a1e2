"""ST2's decoder: a post-norm Transformer with a key/value cache."""

from typing import NamedTuple, cast

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lfan.models.decoders.base import Decoder, Step, sources_of
from lfan.models.layers.transformer import (
    Attention,
    FeedForward,
    KeyBias,
    KeysValues,
    LearntPositions,
    TransformerConfig,
)
from lfan.models.ops.packing import positionwise, skipping_finished
from lfan.models.ops.rows import take_rows
from lfan.structures import Encoded, EncodedWidths


class _LayerState(NamedTuple):
    video: KeysValues  # [B, heads, K, ·]: every memory and the tracks, end to end
    video_bias: Tensor | None  # [heads, K]
    past: KeysValues  # [B, C, heads, tokens so far, ·]


class _State(NamedTuple):
    layers: list[_LayerState]
    video_mask: Tensor  # [B, 1, 1, K]
    sizes: dict[str, int]  # how many of the K keys each source has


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
        self.track_adapter = adapter(encoded.tracks, width) if encoded.tracks else nn.Identity()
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
        state = self.start(encoded, hypotheses=previous.shape[1])
        with skipping_finished(previous, self.special_ids):
            return self._advance(state, previous)[0]

    def logits(self, states: Tensor) -> Tensor:
        if self.tied:
            return nn.functional.linear(self.output(states), self.embedding.weight, self.output_bias)
        return nn.functional.linear(states, cast(nn.Linear, self.output).weight, self.output_bias)

    def start(self, encoded: Encoded, hypotheses: int) -> _State:
        sources = sources_of(encoded, self.memory_names)
        adapters = zip([*self.memory_adapters, self.track_adapter], sources.values(), strict=False)
        video = torch.cat([adapt(source.values) for adapt, source in adapters], dim=1)
        sizes = {name: each.mask.shape[1] for name, each in sources.items()}
        layers = [cast(_Layer, layer).start(video, list(sizes.values()), hypotheses) for layer in self.layers]
        return _State(layers, torch.cat([each.mask for each in sources.values()], 1)[:, None, None], sizes)

    def step(self, state: _State, previous: Tensor) -> Step:
        with skipping_finished(previous[..., None], self.special_ids):
            states, state, weights = self._advance(state, previous[..., None])
            logits = positionwise(self.logits)(states)[:, :, 0]
        by_source = weights.mean(dim=1).split(list(state.sizes.values()), dim=-1)
        return Step(logits, state, dict(zip(state.sizes, by_source, strict=True)))

    def reorder(self, state: _State, parents: Tensor) -> _State:
        def follow(part: Tensor) -> Tensor:
            return take_rows(part.flatten(2), parents).unflatten(2, part.shape[2:])

        layers = [layer._replace(past=KeysValues(*map(follow, layer.past))) for layer in state.layers]
        return state._replace(layers=layers)

    def keep(self, state: _State, going: Tensor) -> _State:
        def kept(both: KeysValues) -> KeysValues:
            return KeysValues(both.keys[going], both.values[going])

        layers = [each._replace(video=kept(each.video), past=kept(each.past)) for each in state.layers]
        return state._replace(layers=layers, video_mask=state.video_mask[going])

    def _advance(self, state: _State, tokens: Tensor) -> tuple[Tensor, _State, Tensor]:
        """`tokens` [B, C, L] to states [B, C, L, D], and the last layer's weights [B, heads, C·L, K]."""
        position, length = state.layers[0].past.keys.shape[-2], tokens.shape[-1]
        words = self.positions(self.from_embedding(self.embedding(tokens)), position)
        states = positionwise(self.input_norm)(words)
        places = torch.arange(position + length, device=tokens.device)
        causal = places <= places[position:, None]
        layers = []
        for layer, before in zip(self.layers, state.layers, strict=True):
            states, after, weights = layer(states, before, causal, state.video_mask)
            layers.append(after)
        return states, state._replace(layers=layers), weights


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

    def start(self, video: Tensor, sizes: list[int], hypotheses: int) -> _LayerState:
        bias = None
        if self.key_biases:
            bias = torch.cat(
                [table(size) for table, size in zip(self.key_biases, sizes, strict=False)], dim=1
            )
            bias = nn.functional.pad(bias, (0, video.shape[1] - bias.shape[1]))  # tracks have no order
        source = self.cross_attention.keys_values(video)
        videos, heads, _, width = source.keys.shape
        past = KeysValues(*(part.new_zeros(videos, hypotheses, heads, 0, width) for part in source))
        return _LayerState(source, bias, past)

    def forward(
        self, states: Tensor, state: _LayerState, causal: Tensor, video_mask: Tensor
    ) -> tuple[Tensor, _LayerState, Tensor]:
        new = self.self_attention.keys_values(states)
        text = KeysValues(*(torch.cat(parts, dim=-2) for parts in zip(state.past, new, strict=True)))
        states, _ = self.self_attention(states, text, causal)
        states, weights = self.cross_attention(states, state.video, video_mask, state.video_bias)
        return self.feedforward(states), state._replace(past=text), weights
