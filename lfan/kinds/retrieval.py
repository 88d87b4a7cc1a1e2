"""Looking up the entries of a caption corpus that suit a video: to help a decoder, or as the answer.

G counts the entries, and K the nearest.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

import torch
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.decoding.config import SearchConfig
from lfan.kinds.config import ModelConfig
from lfan.kinds.corpus import RETRIEVED, CaptionCorpus
from lfan.kinds.material import Material
from lfan.kinds.network import Network
from lfan.models.layers.masking import masked_mean
from lfan.ranking.ranker import Candidate
from lfan.structures import Encoded, Memory, Stream, StreamName, Streams


class RetrievingNetwork(Network):
    """A bridge before the encoder, and one more memory after it. Without a decoder, it only retrieves."""

    class Config(Network.Config):
        stream: StreamName  # made by a model that embeds text too
        neighbours: PositiveInt | None = 10  # entries in the decoder's memory
        width: PositiveInt = 256  # of that memory
        # What the encoder reads in place of the streams, so that it can be trained on text: the query itself,
        # or a mix of keys, which is a text embedding even when the query is a video.
        bridge: Literal["query", "mix"] | None = None
        sharpness: PositiveFloat = 3.0  # of the mix, for each standard deviation of similarity
        noise: NonNegativeFloat = 1.0  # added to a key that stands in for a video, relative to its length

        @property
        def text_stream(self) -> str:
            return self.stream

        @property
        def learns_from_text(self) -> bool:
            return bool(self.bridge)

        @property
        def encodes_frames(self) -> bool:
            return not self.bridge

        @property
        def reranks(self) -> bool:
            return bool(self.neighbours)

        def check(self, model: ModelConfig) -> None:
            if not model.decoder and not self.neighbours:
                raise ValueError(
                    "without a `decoder`, captions are retrieved, so give `retrieval.neighbours`"
                )
            if self.bridge and model.inputs.normalize:
                raise ValueError("`retrieval.bridge` scales what the encoder reads; drop `inputs.normalize`")

    settings: Config
    uses_corpus = True

    def build(self) -> None:
        settings, shape = self.settings, self.streams[self.settings.stream]
        if self.config.decoder:
            widths = self.build_encoder({settings.stream: shape} if settings.bridge else self.streams).widths
            memory = _RetrievedMemory(shape.width, settings.width) if settings.neighbours else None
            added = {RETRIEVED: settings.width} if memory else {}
            self.build_decoder(replace(widths, memories=widths.memories | added))
            self.retrieved = memory
        self.retrieval = Index(settings, shape.width, self.corpus)

    def fit(self, material: Material) -> None:
        """Text and video embeddings lie apart (the modality gap). Centring each on its mean narrows it."""
        index, keys = self.retrieval, F.normalize(material.embed([it.captions for it in material.entries]))
        index.keys.copy_(F.normalize(keys - keys.mean(dim=0)))
        index.video_centre.copy_(torch.cat([index.direction(each) for each in material.sample()]).mean(dim=0))

    def adapt(self, material: Material) -> None:
        for row, clip in enumerate(material.clips, start=len(self.corpus) - len(material.clips)):
            self.retrieval.keys[row] = self.retrieval(material.streams(clip)).query[0]

    def encode(self, streams: Streams, video_ids: Sequence[str] = ()) -> Encoded:
        lookup = self.retrieval(streams, video_ids)
        encoded = super().encode(self._bridge(lookup) if self.settings.bridge else streams)
        if not self.retrieved:
            return encoded
        similarities, entries = self.retrieval.nearest(lookup)
        memory = self.retrieved(self.retrieval.keys[entries], similarities)
        return replace(encoded, memories=encoded.memories | {RETRIEVED: memory})

    def find(self, streams: Streams, video_ids: Sequence[str], config: SearchConfig) -> dict[str, Tensor]:
        _, entries = self.retrieval.nearest(self.retrieval(streams, video_ids))
        return super().find(streams, video_ids, config) | {"nearest": entries}

    def retrieve(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        """The nearest entries' captions, each scored by its entry's similarity."""
        captions, splitter = list(self.corpus.entries.values()), self.vocabulary.splitter

        def candidate(caption: str, score: float, nearest: list[int]) -> Candidate:
            text = splitter.join(splitter.split(caption)[: config.max_tokens])
            tokens = tuple(self.vocabulary.encode(caption, config.max_tokens)[:-1])
            return Candidate(text, tokens, score, nearest=tuple(nearest))

        similarities, entries = self.retrieval.nearest(self.retrieval(streams, video_ids))
        return [
            [
                candidate(text, score, rows)
                for at, score in zip(rows, scores, strict=True)
                for text in captions[at]
            ]
            for rows, scores in zip(entries.tolist(), similarities.tolist(), strict=True)
        ]

    def nearest_entries(self, streams: Streams, video_ids: Sequence[str] = ()) -> list[list[int]]:
        _, entries = self.retrieval.nearest(self.retrieval(streams, video_ids))
        return entries[:, : self.settings.neighbours or 0].tolist()

    def _bridge(self, lookup: "Lookup") -> Streams:
        """A stream of one frame, which is alike whether the query came from text or from video."""
        vector = lookup.query
        if self.settings.bridge == "mix":
            vector = (self.settings.sharpness * lookup.similarities).softmax(dim=-1) @ self.retrieval.keys
        values = F.normalize(vector)[:, None] * vector.shape[-1] ** 0.5
        return {self.settings.stream: Stream(values, torch.ones_like(values[..., 0], dtype=torch.bool))}


class Lookup(NamedTuple):
    """Similarities are z-scores over the entries. Unlike cosines, those are alike for text and for video."""

    query: Tensor  # [B, D], of unit length
    similarities: Tensor  # [B, G]; -inf at a video's own entry


class Index(nn.Module):
    keys: Tensor  # [G, D]: each entry's text embedding, centred and of unit length
    video_centre: Tensor  # [D]

    def __init__(self, config: RetrievingNetwork.Config, width: int, corpus: CaptionCorpus) -> None:
        super().__init__()
        self.config, self.corpus = config, corpus
        self.register_buffer("keys", torch.zeros(len(corpus), width))
        self.register_buffer("video_centre", torch.zeros(width))

    def forward(self, streams: Streams, video_ids: Sequence[str] = ()) -> Lookup:
        """With no streams, as in text-only training, `video_ids` name entries, whose keys are the queries."""
        query = F.normalize(
            self.direction(streams) - self.video_centre if streams else self._noisy(video_ids)
        )
        standard = F.layer_norm((query @ self.keys.T).float(), [len(self.keys)], eps=1e-12)
        return Lookup(query, standard.masked_fill(self.corpus.is_own(video_ids, query.device), -torch.inf))

    def nearest(self, lookup: Lookup) -> tuple[Tensor, Tensor]:
        """The similarities and the numbers of the nearest entries, each [B, K]."""
        return lookup.similarities.topk(min(self.config.neighbours or 1, len(self.keys) - 1))

    def direction(self, streams: Streams) -> Tensor:
        stream = streams[self.config.stream]
        return F.normalize(masked_mean(stream.values, stream.mask))

    def _noisy(self, entry_ids: Sequence[str]) -> Tensor:
        """The noise is a random sum of keys, so it has their covariance and perturbs what carries meaning."""
        entries = self.corpus.numbers_of(entry_ids, self.keys.device)
        weights = torch.randn(len(entries), len(self.keys), device=entries.device) / len(self.keys) ** 0.5
        return self.keys[entries] + self.config.noise * weights @ self.keys


class _RetrievedMemory(nn.Module):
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
