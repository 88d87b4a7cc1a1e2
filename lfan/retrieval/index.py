"""Nearest-neighbour search from a video to the entries of a caption corpus. G counts the entries."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.config.schema import Config
from lfan.models.layers.masking import masked_mean
from lfan.structures import StreamName, Streams


class RetrievalConfig(Config):
    stream: StreamName  # made by a CLIP or X-CLIP extractor
    neighbours: PositiveInt | None = 10  # entries in the decoder's memory
    width: PositiveInt = 256  # of that memory
    # What the encoder reads in place of the streams, so that it can be trained on text: the query itself,
    # or a mix of keys, which is a text embedding even when the query is a video.
    bridge: Literal["query", "mix"] | None = None
    sharpness: PositiveFloat = 3.0  # of the mix, for each standard deviation of similarity
    noise: NonNegativeFloat = 1.0  # added to a key that stands in for a video, relative to its length


class Lookup(NamedTuple):
    """Similarities are z-scores over the entries. Unlike cosines, those are alike for text and for video."""

    query: Tensor  # [B, D], of unit length
    similarities: Tensor  # [B, G]; -inf at a video's own entry, which holds the answer


class RetrievalIndex(nn.Module):
    keys: Tensor  # [G, D]: each entry's text embedding, centred and of unit length
    video_centre: Tensor  # [D]

    def __init__(self, config: RetrievalConfig, width: int, entry_ids: Iterable[str]) -> None:
        super().__init__()
        self.config, self.entry_ids = config, list(entry_ids)
        self.numbers = {entry_id: number for number, entry_id in enumerate(self.entry_ids)}
        self.register_buffer("keys", torch.zeros(len(self.entry_ids), width))
        self.register_buffer("video_centre", torch.zeros(width))

    def fit(self, keys: Tensor, videos: Iterable[Streams]) -> None:
        """Text and video embeddings lie apart (the modality gap). Centring each on its mean narrows it."""
        keys = F.normalize(keys)
        self.keys.copy_(F.normalize(keys - keys.mean(dim=0)))
        self.video_centre.copy_(torch.cat([self._direction(video) for video in videos]).mean(dim=0))

    def forward(self, streams: Streams, video_ids: Sequence[str] = ()) -> Lookup:
        """With no streams, as in text-only training, `video_ids` name entries, whose keys are the queries."""
        device = self.keys.device
        own = torch.tensor([self.numbers.get(name, -1) for name in video_ids] or [-1], device=device)
        query = F.normalize(self._direction(streams) - self.video_centre if streams else self._noisy(own))
        standard = F.layer_norm((query @ self.keys.T).float(), [len(self.keys)], eps=1e-12)
        is_own = torch.arange(len(self.keys), device=device) == own[:, None]
        return Lookup(query, standard.masked_fill(is_own, -torch.inf))

    def nearest(self, lookup: Lookup) -> tuple[Tensor, Tensor]:
        """The similarities and the numbers of the nearest entries, each [B, neighbours]."""
        return lookup.similarities.topk(min(self.config.neighbours or 1, len(self.keys) - 1))

    def _direction(self, streams: Streams) -> Tensor:
        stream = streams[self.config.stream]
        return F.normalize(masked_mean(stream.values, stream.mask))

    def _noisy(self, entries: Tensor) -> Tensor:
        """The noise is a random sum of keys, so it has their covariance and perturbs what carries meaning."""
        weights = torch.randn(len(entries), len(self.keys), device=entries.device) / len(self.keys) ** 0.5
        return self.keys[entries] + self.config.noise * weights @ self.keys
