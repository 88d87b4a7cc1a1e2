"""A captioning model whose decoder reads the words that were detected."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import torch
from torch import Tensor, nn

from lfan.concepts.config import ConceptConfig
from lfan.concepts.detector import Detected, Detector
from lfan.concepts.index import ConceptIndex, Likeness, as_int8
from lfan.models.captioning import CaptioningModel, ModelConfig
from lfan.retrieval.bank import Bank
from lfan.runtime.devices import full_precision
from lfan.structures import Encoded, EncodedWidths, Memory, SpecialIds, Stream, Streams, StreamShape

MEMORY, WIDTH = "concepts", 256
BLUR_AMONG = 40  # the nearest entries, of which text-only training mixes some in


class ConceptFinder(nn.Module):
    """The index and the detector, and what tells a blank picture from a scene."""

    blank_keys: Tensor  # [descriptions, D]

    def __init__(self, config: ConceptConfig, bank: Bank, words: int, width: int) -> None:
        super().__init__()
        self.config, self.index, self.detector = (
            config,
            ConceptIndex(bank, words, width),
            Detector(config.evidence),
        )
        self.blank_captions = [caption for caption, prompts in config.blanks.items() for _ in prompts]
        self.register_buffer("blank_keys", torch.zeros(len(self.blank_captions), width, dtype=torch.int8))

    def set_blanks(self, embeddings: Tensor) -> None:
        self.blank_keys.copy_(as_int8(self.index.text_direction(embeddings)))

    def forward(self, streams: Streams, video_ids: Sequence[str] = ()) -> tuple[Likeness, Detected]:
        likeness = self.index(streams[self.config.stream], video_ids)
        return likeness, self.detector(self.index, likeness)

    def like_blanks(self, stream: Stream) -> Tensor:
        """Cosines [B, T, descriptions]."""
        return self.index.frame_directions(stream) @ nn.functional.normalize(self.blank_keys.float()).T

    def blanks(self, streams: Streams) -> list[str | None]:
        """The caption of each clip of which no frame shows a scene."""
        stream = streams[self.config.stream]
        if not self.blank_captions:
            return [None] * len(stream.values)
        cosines, mask = self.like_blanks(stream), stream.mask
        is_blank = ((cosines.amax(dim=-1) > self.config.blank_likeness) | ~mask).all(dim=1)
        kinds = (cosines * mask[..., None]).sum(dim=1).argmax(dim=-1)
        return [self.blank_captions[kind] if it else None for it, kind in zip(is_blank, kinds, strict=True)]

    def imagined(self, entry_ids: Sequence[str]) -> Tensor:
        """Shares [B, V] for entries without video: their own, blurred by like entries as detection blurs."""
        own, blur = self.index.entries_of(entry_ids), self.config.blur
        near = self.index.like_texts(own).topk(min(BLUR_AMONG, len(self.index.entry_words))).indices
        others = near.gather(1, torch.randint(near.shape[1], [len(own), blur], device=own.device))
        weights = torch.rand(len(own), 1 + blur, device=own.device) ** 2
        weights[:, 0] = weights[:, 0].sqrt()
        entries = torch.cat([own[:, None], others], dim=1)
        return self.index.shares_in(entries, nn.functional.normalize(weights, p=1))


class ConceptModel(CaptioningModel):
    """The encoder's summary of the frames is added to each word, through weights that start at zero.

    So a model that has learnt from text alone goes on to paired clips without a jolt.
    """

    sees_frames = False  # its attention is on words

    def __init__(
        self,
        config: ModelConfig,
        concepts: ConceptFinder,
        streams: Mapping[str, StreamShape],
        vocabulary_size: int,
        special_ids: SpecialIds,
    ) -> None:
        inputs, encoder = config.build_encoder(streams)
        widths = EncodedWidths(WIDTH, {MEMORY: WIDTH}, encoder.widths.frames)
        super().__init__(inputs, encoder, config.build_decoder(widths, vocabulary_size, special_ids))
        self.concepts = concepts
        self.retrieved = _WordMemory(self.decoder.embedding.embedding_dim, encoder.widths.pooled)

    def encode(self, streams: Streams, video_ids: Sequence[str] = ()) -> Encoded:
        """With no streams, as in text-only training, `video_ids` name entries."""
        index = self.concepts.index
        with torch.no_grad(), full_precision(index.word_keys.device):
            if streams:
                shares = (self.concepts.config.emphasis * self.concepts(streams, video_ids)[1].shares).clamp(
                    max=1
                )
            else:
                shares = self.concepts.imagined(video_ids)
            # The decoder needs no telling that a caption has "a" in it.
            words = (
                (shares * index.tables.rarities)
                .topk(min(self.concepts.config.count, shares.shape[1]))
                .indices
            )
        values = self.retrieved(self.decoder.embedding(words), shares.gather(1, words))
        memory = Memory(values, torch.ones_like(words, dtype=torch.bool))
        if not streams:
            return Encoded(values.mean(dim=1), {MEMORY: memory}, memory)
        seen = super().encode(streams)
        values = values + self.retrieved.from_frames(seen.pooled)[:, None]
        return Encoded(values.mean(dim=1), {MEMORY: replace(memory, values=values)}, seen.frames)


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
