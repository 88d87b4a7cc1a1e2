"""LFAN's decoder, equations 9 to 13: one cell decides where to look, and a second writes the word."""

from typing import NamedTuple, cast

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lfan.config.schema import Probability
from lfan.models.decoders.attention import MemoryAttention, MemoryKeys, TrackAttention, TrackKeys
from lfan.models.decoders.base import Decoder, Step
from lfan.models.ops.cell import Cell, CellState, CellType
from lfan.models.ops.packing import positionwise, skipping_finished
from lfan.models.ops.rows import take_rows
from lfan.structures import Encoded, EncodedWidths


class _State(NamedTuple):
    memories: list[MemoryKeys]
    tracks: TrackKeys | None
    attention_cell: CellState
    language_cell: CellState


class RecurrentDecoder(Decoder):
    class Config(Decoder.Config):
        width: PositiveInt = 1024
        embedding_width: PositiveInt = 300
        attention_width: PositiveInt = 512
        attention_cell: CellType = "lstm"
        language_cell: CellType = "gru"
        dropout: Probability = 0.3

    def __init__(self, config: Config, encoded: EncodedWidths, vocabulary_size: int) -> None:
        super().__init__()
        width = config.width
        self.memory_names = list(encoded.memories)
        self.embedding = nn.Embedding(vocabulary_size, config.embedding_width)
        self.dropout = nn.Dropout(config.dropout)
        self.attention_cell = Cell(
            config.attention_cell, encoded.pooled + config.embedding_width + width, width
        )
        self.query_norm = nn.LayerNorm(width)
        self.memory_attention = nn.ModuleList(
            MemoryAttention(width, size) for size in encoded.memories.values()
        )
        self.track_attention = (
            TrackAttention(width, encoded.frames, encoded.tracks, config.attention_width)
            if encoded.tracks
            else None
        )
        contexts = sum(encoded.memories.values()) + (encoded.tracks or 0)
        self.language_cell = Cell(config.language_cell, contexts + width, width)
        self.output_norm = nn.LayerNorm(width)
        self.output = nn.Linear(width, vocabulary_size)

    def seed_prior(self, log_frequencies: Tensor) -> None:
        # Without this bias, the cells learn the word frequencies by saturating, and take epochs to recover.
        self.output.bias.data.copy_(log_frequencies)

    def forward(self, encoded: Encoded, previous: Tensor) -> Tensor:
        state = self.start(encoded, hypotheses=previous.shape[1])
        outputs = []
        words = self.dropout(self.embedding(previous))
        for word, tokens in zip(words.unbind(dim=2), previous.unbind(dim=2), strict=True):
            with skipping_finished(tokens, self.special_ids):
                state, _ = self._advance(state, word)
            outputs.append(state.language_cell.output)
        return torch.stack(outputs, dim=2)

    def logits(self, states: Tensor) -> Tensor:
        return self.output(self.dropout(torch.tanh(self.output_norm(states))))

    def start(self, encoded: Encoded, hypotheses: int) -> _State:
        pooled = encoded.pooled
        memories = [
            cast(MemoryAttention, attention).prepare(encoded.memories[name])
            for name, attention in zip(self.memory_names, self.memory_attention, strict=True)
        ]
        tracks = None
        if self.track_attention and encoded.tracks:
            tracks = self.track_attention.prepare(encoded.frames, encoded.tracks)
        return _State(
            memories,
            tracks,
            self.attention_cell.start(pooled, hypotheses),
            self.language_cell.start(pooled[:, :0], hypotheses),  # it has no constant input
        )

    def step(self, state: _State, previous: Tensor) -> Step:
        with skipping_finished(previous, self.special_ids):
            state, attention = self._advance(state, self.dropout(self.embedding(previous)))
            return Step(positionwise(self.logits)(state.language_cell.output), state, attention)

    def reorder(self, state: _State, parents: Tensor) -> _State:
        def follow(cell: CellState) -> CellState:
            return cell._replace(hidden=tuple(take_rows(part, parents) for part in cell.hidden))

        return state._replace(
            attention_cell=follow(state.attention_cell), language_cell=follow(state.language_cell)
        )

    def _advance(self, state: _State, word: Tensor) -> tuple[_State, dict[str, Tensor]]:
        """Read one embedded word [B, C, E]."""
        attention_cell = self.attention_cell([word, state.language_cell.output], state.attention_cell)
        query = self.dropout(self.query_norm(attention_cell.output))

        contexts, weights = [], {}
        for name, attention, memory in zip(
            self.memory_names, self.memory_attention, state.memories, strict=True
        ):
            context, weights[f"memory.{name}"] = attention(query, memory)
            contexts.append(context)
        if self.track_attention:
            context, weights["frames"], weights["tracks"] = self.track_attention(query, state.tracks)
            contexts.append(context)

        language_cell = self.language_cell([*contexts, query], state.language_cell)
        return state._replace(attention_cell=attention_cell, language_cell=language_cell), weights
