"""A network whose decoder reads the words that were detected, and whose sentences are judged by them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.decoding.config import SearchConfig
from lfan.kinds.concepts.detector import Detector, Evidence
from lfan.kinds.concepts.fitting import Pair, learn_from_pairs, seed_embedding
from lfan.kinds.concepts.index import FIRST_WORD, ConceptIndex, Likeness
from lfan.kinds.config import ModelConfig
from lfan.kinds.corpus import WHOLE_CAPTION
from lfan.kinds.material import Material
from lfan.kinds.network import Network
from lfan.models.decoders.borrowing import BorrowingDecoder
from lfan.ranking import profiles
from lfan.runtime.devices import full_precision
from lfan.structures import Encoded, EncodedWidths, Memory, StreamName, Streams

MEMORY, WIDTH = "concepts", 256


class ConceptNetwork(Network):
    """The encoder's summary of the frames is added to each word, through weights that start at zero.

    So a model that has learnt from text alone goes on to paired clips without a jolt.
    """

    class Config(Network.Config):
        stream: StreamName  # made by a model that embeds text too
        prompt: str = Field(default="a video of a {}", pattern=r"^[^{}]*\{\}[^{}]*$")  # embeds a word
        count: PositiveInt = 20  # words that the decoder reads
        emphasis: PositiveFloat = 1.5  # on detected shares, which are more hedged than those of a known text
        evidence: tuple[Evidence, ...] = get_args(Evidence)
        align: bool = True  # learn the gap between pictures and words from the training clips
        neighbours: PositiveInt = 6  # of each kind, whose phrases `search.consensus: retrieved` agrees with
        blur: PositiveInt = 3  # in text-only training, an entry's words are mixed with this many entries'
        confidence: bool = True

        @property
        def text_stream(self) -> str:
            return self.stream

        @property
        def learns_from_text(self) -> bool:
            return True

        @property
        def reranks(self) -> bool:
            return True

        def check(self, model: ModelConfig) -> None:
            if not model.decoder or isinstance(model.decoder, BorrowingDecoder.Config):
                raise ValueError("`concepts` needs a `decoder` that learns its own word embeddings")

    settings: Config
    uses_corpus = corpus_has_clips = True
    gram_orders = profiles.ORDERS  # it compares only words and pairs, and its corpus is large
    faintest_phrase = 0.04  # fainter ones are half of the profiles, and change no ranking much
    finetuning = (
        "training.part_lr={encoder: 0.003, retrieved.from_frames: 0.003, decoder.embedding: 0.001}",
    )

    def build(self) -> None:
        index = ConceptIndex(self.corpus, len(self.vocabulary), self.streams[self.settings.stream].width)
        detector = Detector(self.settings.evidence)
        widths = self.build_encoder(self.streams).widths
        self.build_decoder(EncodedWidths(WIDTH, {MEMORY: WIDTH}, widths.frames))
        self.concepts = nn.ModuleDict({"index": index, "detector": detector})
        self.retrieved = _WordMemory(self.decoder.embedding.embedding_dim, widths.pooled)
        self.attends_to_frames = False

    @property
    def index(self) -> ConceptIndex:
        return self.concepts["index"]  # type: ignore[return-value]

    @property
    def detector(self) -> Detector:
        return self.concepts["detector"]  # type: ignore[return-value]

    def fit(self, material: Material) -> None:
        index, prompt = self.index, self.settings.prompt
        index.set_words(material.embed([[prompt.format(word)] for word in self.vocabulary.words]))
        index.set_entries([self._tokens(entry.captions) for entry in material.entries])
        learn_from_pairs(index, self.detector, self._pairs(material), self.settings.align)
        seed_embedding(self.decoder.embedding.weight[FIRST_WORD:], index.tables.words[FIRST_WORD:])

    def adapt(self, material: Material) -> None:
        pairs = self._pairs(material)
        self.index.set_entries([pair.captions for pair in pairs])
        self.index.set_pictures([pair.stream for pair in pairs])

    def untrained(self, weights: Mapping[str, Tensor]) -> tuple[str, ...]:
        """The encoder, and the scaling of what it reads, if the model only ever learnt from text."""
        has_seen_clips = weights["retrieved.from_frames.weight"].any()
        return () if has_seen_clips else (*self.parts["encoder"], "retrieved.from_frames.")

    def encode(self, streams: Streams, video_ids: Sequence[str] = ()) -> Encoded:
        """With no streams, as in text-only training, `video_ids` name entries."""
        with torch.no_grad(), full_precision(self.device):
            if streams:
                detected = self.detector(self.index, self._likeness(streams, video_ids))
                shares = (self.settings.emphasis * detected.shares).clamp(max=1)
            else:
                shares = self.index.imagined(video_ids, self.settings.blur)
            # The decoder needs no telling that a caption has "a" in it.
            telling = shares * self.index.tables.rarities
            words = telling.topk(min(self.settings.count, shares.shape[1])).indices
        values = self.retrieved(self.decoder.embedding(words), shares.gather(1, words))
        memory = Memory(values, torch.ones_like(words, dtype=torch.bool))
        if not streams:
            return Encoded(values.mean(dim=1), {MEMORY: memory}, memory)
        seen = super().encode(streams)
        values = values + self.retrieved.from_frames(seen.pooled)[:, None]
        return Encoded(values.mean(dim=1), {MEMORY: replace(memory, values=values)}, seen.frames)

    def find(self, streams: Streams, video_ids: Sequence[str], config: SearchConfig) -> dict[str, Tensor]:
        found, likeness = super().find(streams, video_ids, config), self._likeness(streams, video_ids)
        (shares, mentions), tables = self.detector(self.index, likeness), self.index.tables
        words, weights = self._weighed(found["tokens"])

        def total(by_word: Tensor) -> Tensor:
            """[B, V] to each sentence's sum [B, C], weighted by rarity."""
            return (weights * by_word.gather(1, words.flatten(1)).view_as(words)).sum(dim=-1)

        wanted = shares * tables.rarities
        match = total(wanted) / (weights.norm(dim=-1) * wanted.norm(dim=1, keepdim=True)).clamp(min=1e-9)
        count = min(self.settings.neighbours, likeness.pictures.shape[1] - 1)
        nearest = [likeness.texts.topk(count).indices, tables.pictured[likeness.pictures.topk(count).indices]]
        if self.settings.confidence:  # the share of its words that people are expected to use of the clip
            found["confidence"] = total(mentions) / weights.sum(dim=-1).clamp(min=1e-9)
        return found | {"word_shares": shares, "match": match, "nearest": torch.cat(nearest, dim=1)}

    def _likeness(self, streams: Streams, video_ids: Sequence[str]) -> Likeness:
        return self.index(streams[self.settings.stream], video_ids)

    def _weighed(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The sentences' `tokens` [B, C, L] in order, and their rarities. Repeats and padding have none."""
        special, words = self.vocabulary.special_ids, tokens.sort(dim=-1).values
        counts = (words != F.pad(words[..., :-1], (1, 0), value=special.pad)) & (words != special.end)
        return words, self.index.tables.rarities[words] * counts

    def _tokens(self, captions: Sequence[str]) -> list[list[int]]:
        return [self.vocabulary.encode(caption, WHOLE_CAPTION) for caption in captions]

    def _pairs(self, material: Material) -> list[Pair]:
        return [
            Pair(clip.video_id, material.streams(clip)[self.settings.stream], self._tokens(clip.captions))
            for clip in material.clips
        ]


class _WordMemory(nn.Module):
    """Words are given in the decoder's own embedding, which makes a rare one as easy to repeat as any."""

    def __init__(self, embedding_width: int, pooled_width: int) -> None:
        super().__init__()
        self.word = nn.Identity() if embedding_width == WIDTH else nn.Linear(embedding_width, WIDTH)
        self.norm, self.share = nn.LayerNorm(WIDTH), nn.Linear(2, WIDTH, bias=False)
        self.from_frames = nn.Linear(pooled_width, WIDTH, bias=False)
        nn.init.zeros_(self.from_frames.weight)

    def forward(self, embeddings: Tensor, shares: Tensor) -> Tensor:
        """[B, K, E] and [B, K] to [B, K, WIDTH]."""
        strength = torch.stack([2 * shares.sqrt() - 1, (shares + 0.01).log() / 2 + 1], dim=-1)
        return self.norm(self.word(embeddings)) + self.share(strength)
