"""An encoder and a decoder, joined."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.config.schema import Config, chosen_from
from lfan.models.decoders import DECODERS
from lfan.models.decoders.base import Decoder
from lfan.models.encoders import ENCODERS
from lfan.models.encoders.base import Encoder
from lfan.models.gloss_head import GlossHead
from lfan.models.layers.inputs import InputConfig, InputTransform
from lfan.models.retrieval import MEMORY, Retrieval, RetrievalConfig, RetrievedMemory
from lfan.structures import Encoded, Streams, StreamShape
from lfan.text.vocabulary import PAD, START


class ModelConfig(Config):
    inputs: InputConfig = InputConfig()
    retrieval: RetrievalConfig | None = None
    encoder: Annotated[Encoder.Config, chosen_from(ENCODERS, "lfan")] = Field(
        default={}, validate_default=True
    )
    decoder: Annotated[Decoder.Config | None, chosen_from(DECODERS, "recurrent")] = Field(
        default={}, validate_default=True
    )

    @model_validator(mode="after")
    def _captions_come_from_somewhere(self) -> Self:
        if not self.decoder and not (self.retrieval and self.retrieval.neighbours):
            raise ValueError("without a `decoder`, captions are retrieved, so give `retrieval.neighbours`")
        if self.bridged and self.inputs.normalize:
            raise ValueError(
                "`retrieval.bridge` already scales what the encoder reads; drop `inputs.normalize`"
            )
        return self

    @property
    def bridged(self) -> bool:
        return bool(self.retrieval and self.retrieval.bridge)


class CaptioningModel(nn.Module):
    """Without a decoder it only retrieves, and has nothing to learn."""

    decoder: Decoder | None

    def __init__(
        self,
        config: ModelConfig,
        streams: Mapping[str, StreamShape],
        vocabulary_size: int,
        glosses: int = 0,
        entries: int = 0,
    ) -> None:
        super().__init__()
        retrieval = config.retrieval
        self.retrieval = Retrieval(retrieval, streams, entries) if retrieval else None
        if config.decoder is None:
            self.decoder = None
            return
        if retrieval and retrieval.bridge:
            streams = {retrieval.stream: streams[retrieval.stream]}
        self.inputs = InputTransform(config.inputs, streams)
        self.encoder = ENCODERS[config.encoder.type](config.encoder, streams)
        widths, self.retrieved = self.encoder.widths, None
        if retrieval and retrieval.neighbours:
            self.retrieved = RetrievedMemory(streams[retrieval.stream].width, retrieval.width)
            widths = replace(widths, memories=widths.memories | {MEMORY: retrieval.width})
        self.decoder = DECODERS[config.decoder.type](config.decoder, widths, vocabulary_size)
        self.gloss_head = GlossHead(widths.frames, glosses) if glosses else None

    def forward(self, streams: Streams, targets: Tensor) -> Tensor:
        return self.token_logits(self.encode(streams), targets)

    def encode(self, streams: Streams, own: Tensor | None = None) -> Encoded:
        """`own` [B] is each video's entry in the caption corpus, or -1. It stands in for empty `streams`."""
        if not self.retrieval:
            return self.encoder(self.inputs(streams))
        if own is None:
            values = streams[self.retrieval.config.stream].values
            own = torch.full([len(values)], -1, device=values.device)
        query = self.retrieval.query(streams, own)
        if self.retrieval.config.bridge:
            streams = self.retrieval.bridge(query, own)
        encoded = self.encoder(self.inputs(streams))
        if not self.retrieved:
            return encoded
        similarities, entries = self.retrieval.nearest(query, own)
        memory = self.retrieved(self.retrieval.keys[entries], similarities)
        return replace(encoded, memories=encoded.memories | {MEMORY: memory})

    def token_logits(self, encoded: Encoded, targets: Tensor, places: Tensor | None = None) -> Tensor:
        """Teacher-forced logits [real tokens, V] of `targets` [B, C, L], ordered as `targets != PAD` is.

        `places` [real tokens] index the flattened targets. Without them, a GPU must stop to count.
        """
        assert self.decoder
        states = self.decoder(encoded, F.pad(targets[..., :-1], (1, 0), value=START))
        return self.decoder.logits(states[targets != PAD] if places is None else states.flatten(0, 2)[places])
