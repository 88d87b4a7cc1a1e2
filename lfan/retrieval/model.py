"""Retrieval around an encoder: a bridge before it, and one more memory after it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.captioning import CaptioningModel, ModelConfig
from lfan.retrieval.index import Lookup, RetrievalIndex
from lfan.structures import Encoded, Memory, SpecialIds, Stream, Streams, StreamShape

MEMORY = "retrieved"


class RetrievingModel(CaptioningModel):
    def __init__(
        self,
        config: ModelConfig,
        index: RetrievalIndex,
        streams: Mapping[str, StreamShape],
        vocabulary_size: int,
        special_ids: SpecialIds,
    ) -> None:
        retrieval = index.config
        shared = {retrieval.stream: streams[retrieval.stream]}
        inputs, encoder = config.build_encoder(shared if retrieval.bridge else streams)
        widths, memory = encoder.widths, None
        if retrieval.neighbours:
            memory = RetrievedMemory(index.keys.shape[1], retrieval.width)
            widths = replace(widths, memories=widths.memories | {MEMORY: retrieval.width})
        super().__init__(inputs, encoder, config.build_decoder(widths, vocabulary_size, special_ids))
        self.retrieval, self.retrieved, self.sees_frames = index, memory, not retrieval.bridge

    def encode(self, streams: Streams, video_ids: Sequence[str] = ()) -> Encoded:
        lookup = self.retrieval(streams, video_ids)
        encoded = super().encode(streams if self.sees_frames else self._bridge(lookup))
        if not self.retrieved:
            return encoded
        similarities, entries = self.retrieval.nearest(lookup)
        memory = self.retrieved(self.retrieval.keys[entries], similarities)
        return replace(encoded, memories=encoded.memories | {MEMORY: memory})

    def _bridge(self, lookup: Lookup) -> dict[str, Stream]:
        """A stream of one frame, which is alike whether the query came from text or from video."""
        config, vector = self.retrieval.config, lookup.query
        if config.bridge == "mix":
            vector = (config.sharpness * lookup.similarities).softmax(dim=-1) @ self.retrieval.keys
        values = F.normalize(vector)[:, None] * vector.shape[-1] ** 0.5
        return {config.stream: Stream(values, torch.ones_like(values[..., 0], dtype=torch.bool))}


class RetrievedMemory(nn.Module):
    """The nearest keys, each with its similarity, as something to attend to."""

    def __init__(self, key_width: int, width: int) -> None:
        super().__init__()
        self.key = nn.Linear(key_width, width)
        self.similarity = nn.Linear(1, width, bias=False)
        self.norm = nn.LayerNorm(width)

    def forward(self, keys: Tensor, similarities: Tensor) -> Memory:
        """`keys` [B, K, D] and `similarities` [B, K], nearest first."""
        behind = (similarities - similarities[:, :1])[..., None]
        values = self.norm(self.key(keys * keys.shape[-1] ** 0.5) + self.similarity(behind))
        return Memory(values, torch.ones_like(similarities, dtype=torch.bool))
