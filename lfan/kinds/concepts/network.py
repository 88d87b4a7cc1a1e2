"""A network whose decoder reads the words that were detected, and whose sentences are judged by them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from lfan.decoding.config import SearchConfig
from lfan.kinds.concepts.detector import Detector, Evidence
from lfan.kinds.concepts.fitting import Pair, learn_from_pairs, seed_embedding
from lfan.kinds.concepts.index import FIRST_WORD, ConceptIndex
from lfan.kinds.config import ModelConfig
from lfan.kinds.corpus import WHOLE_CAPTION, profiles
from lfan.kinds.material import Material
from lfan.kinds.network import Candidate, Network
from lfan.metrics.cider import Tokens
from lfan.models.decoders.borrowing import BorrowingDecoder
from lfan.runtime.devices import full_precision
from lfan.structures import Encoded, EncodedWidths, Memory, StreamName, Streams

MEMORY, WIDTH = "concepts", 256
UNHEARD_OF = 0.01  # the agreement of a sentence that no entry has a phrase of, so that its words still count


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
                shares = (self.settings.emphasis * self._detect(streams, video_ids)[0]).clamp(max=1)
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

    def propose(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        shares, mentions = self._detect(streams, video_ids)
        groups = list(map(self._with_word_shares, super().propose(streams, video_ids, config), shares))
        return list(map(self._with_confidence, groups, mentions)) if self.settings.confidence else groups

    def retrieved_agreement(
        self, groups: Sequence[Sequence[Tokens]], streams: Streams, ids: Sequence[str], config: SearchConfig
    ) -> list[np.ndarray]:
        """With the phrases of the nearest entries, and, by `search.match`, with the clip's own words."""
        tables, likeness = self.index.tables, self.index(streams[self.settings.stream], ids)
        count = min(self.settings.neighbours, likeness.pictures.shape[1] - 1)
        nearest = [likeness.texts.topk(count).indices, tables.pictured[likeness.pictures.topk(count).indices]]
        detected, agreements = self.detector(self.index, likeness).shares * tables.rarities, []
        for group, entries, wanted in zip(groups, torch.cat(nearest, 1).tolist(), detected, strict=True):
            words, weights = self._weighed(group)
            lengths = (weights.norm(dim=1) * wanted.norm()).clamp(min=1e-9)
            match = (weights * wanted[words]).sum(dim=1) / lengths
            phrases = UNHEARD_OF + self.corpus.profiles.scores(group, entries, self.rarity)
            agreements.append(phrases ** (1 - config.match) * match.cpu().numpy() ** config.match)
        return agreements

    def _detect(self, streams: Streams, video_ids: Sequence[str]) -> tuple[Tensor, Tensor]:
        return self.detector(self.index, self.index(streams[self.settings.stream], video_ids))

    def _with_word_shares(self, group: list[Candidate], shares: Tensor) -> list[Candidate]:
        every = zip(self.vocabulary.words, shares[FIRST_WORD:].tolist(), strict=True)
        detected = tuple((word, share) for word, share in every if share)
        return [replace(each, word_shares=detected) for each in group]

    def _with_confidence(self, group: list[Candidate], mentions: Tensor) -> list[Candidate]:
        """The share of a caption's words, weighted by rarity, that people are expected to use of the clip."""
        words, weights = self._weighed([each.tokens for each in group])
        expected = (weights * mentions[words]).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-9)
        return [
            replace(each, confidence=round(it, 3)) for each, it in zip(group, expected.tolist(), strict=True)
        ]

    def _weighed(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Each sentence's distinct words [C, L], and their rarities, which are zero for padding."""
        special = self.vocabulary.special_ids
        rows = [torch.tensor(sorted({*each, special.pad} - {special.end})) for each in sentences]
        words = pad_sequence(rows, batch_first=True, padding_value=special.pad).to(self.device)
        return words, self.index.tables.rarities[words] * (words != special.pad)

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
