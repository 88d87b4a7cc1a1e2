"""A caption corpus inside the model: one key for each entry, in the space that text shares with video."""

from collections.abc import Iterable, Mapping
from typing import Literal

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.config.schema import Config
from lfan.models.layers.masking import masked_mean
from lfan.structures import Memory, Stream, StreamName, Streams, StreamShape

MEMORY = "retrieved"


class RetrievalConfig(Config):
    stream: StreamName  # made by a CLIP or X-CLIP extractor
    neighbours: PositiveInt | None = 10  # entries in the decoder's memory
    width: PositiveInt = 256  # of that memory
    # What the encoder reads in place of the streams, so that it can be trained on text: the query itself,
    # or a mix of keys, which is text even when the query is a video.
    bridge: Literal["query", "mix"] | None = None
    sharpness: PositiveFloat = 3.0  # of the mix, for each standard deviation of similarity
    noise: NonNegativeFloat = 1.0  # added to a key that stands in for a video, relative to its length


class Retrieval(nn.Module):
    """`own` [B] is each video's entry, or -1. It is never retrieved, since it holds the answer."""

    keys: Tensor  # [G, D], centred and of unit length
    video_centre: Tensor  # [D]

    def __init__(self, config: RetrievalConfig, streams: Mapping[str, StreamShape], entries: int) -> None:
        super().__init__()
        self.config, width = config, streams[config.stream].width
        self.register_buffer("keys", torch.zeros(entries, width))
        self.register_buffer("video_centre", torch.zeros(width))

    def fit(self, keys: Tensor, videos: Iterable[Streams]) -> None:
        """Text and video lie in two separate cones. Centring each on its own mean removes most of the gap."""
        keys = F.normalize(keys)
        self.keys.copy_(F.normalize(keys - keys.mean(dim=0)))
        self.video_centre.copy_(torch.cat([self._direction(video) for video in videos]).mean(dim=0))

    def query(self, streams: Streams, own: Tensor) -> Tensor:
        """Unit vectors [B, D]. Without streams, each entry's key stands in for its video."""
        if streams:
            return F.normalize(self._direction(streams) - self.video_centre)
        # Random sums of keys have the keys' covariance: they err in the directions that carry meaning.
        weights = torch.randn(len(own), len(self.keys), device=own.device) / len(self.keys) ** 0.5
        return F.normalize(self.keys[own] + self.config.noise * weights @ self.keys)

    def nearest(self, query: Tensor, own: Tensor) -> tuple[Tensor, Tensor]:
        """The standardised similarities and the numbers of the nearest entries, each [B, neighbours]."""
        return self._similarities(query, own).topk(min(self.config.neighbours or 1, len(self.keys) - 1))

    def bridge(self, query: Tensor, own: Tensor) -> dict[str, Stream]:
        """A stream of one frame."""
        if self.config.bridge == "mix":
            query = (self.config.sharpness * self._similarities(query, own)).softmax(dim=-1) @ self.keys
        values = F.normalize(query)[:, None] * query.shape[-1] ** 0.5
        return {self.config.stream: Stream(values, torch.ones_like(values[..., 0], dtype=torch.bool))}

    def _direction(self, streams: Streams) -> Tensor:
        stream = streams[self.config.stream]
        return F.normalize(masked_mean(stream.values, stream.mask))

    def _similarities(self, query: Tensor, own: Tensor) -> Tensor:
        """[B, G], in standard deviations, which unlike cosines are alike for text and for video."""
        standard = F.layer_norm((query @ self.keys.T).float(), [len(self.keys)], eps=1e-12)
        return standard.masked_fill(
            torch.arange(len(self.keys), device=own.device) == own[:, None], -torch.inf
        )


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
