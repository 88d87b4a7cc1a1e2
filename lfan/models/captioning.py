"""An encoder and a decoder, joined."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.config.schema import Config, chosen_from
from lfan.models.decoders import DECODERS
from lfan.models.decoders.base import Decoder
from lfan.models.encoders import ENCODERS
from lfan.models.encoders.base import Encoder
from lfan.models.layers.inputs import InputConfig, InputTransform
from lfan.structures import Encoded, EncodedWidths, SpecialIds, Streams, StreamShape

ENCODER_CHOICE, DECODER_CHOICE = chosen_from(ENCODERS, "lfan"), chosen_from(DECODERS, "recurrent")


class ModelConfig(Config):
    inputs: InputConfig = InputConfig()
    encoder: Annotated[Encoder.Config, ENCODER_CHOICE] = Field(default={}, validate_default=True)
    decoder: Annotated[Decoder.Config, DECODER_CHOICE] = Field(default={}, validate_default=True)

    def build(
        self, streams: Mapping[str, StreamShape], vocabulary_size: int, special_ids: SpecialIds
    ) -> "CaptioningModel":
        inputs, encoder = self.build_encoder(streams)
        return CaptioningModel(
            inputs, encoder, self.build_decoder(encoder.widths, vocabulary_size, special_ids)
        )

    def build_encoder(self, streams: Mapping[str, StreamShape]) -> tuple[InputTransform, Encoder]:
        return InputTransform(self.inputs, streams), ENCODERS[self.encoder.type](self.encoder, streams)

    def build_decoder(self, widths: EncodedWidths, vocabulary_size: int, special_ids: SpecialIds) -> Decoder:
        decoder = DECODERS[self.decoder.type](self.decoder, widths, vocabulary_size)
        decoder.special_ids = special_ids
        return decoder


class CaptioningModel(nn.Module):
    sees_frames = True  # whether the encoder reads the video's own frames

    def __init__(self, inputs: InputTransform, encoder: Encoder, decoder: Decoder) -> None:
        super().__init__()
        self.inputs, self.encoder, self.decoder = inputs, encoder, decoder

    def forward(self, streams: Streams, targets: Tensor) -> Tensor:
        return self.token_logits(self.encode(streams), targets)

    def encode(self, streams: Streams, video_ids: Sequence[str] = ()) -> Encoded:
        """`video_ids` are for models that retrieve, which must not find a video's own captions."""
        return self.encoder(self.inputs(streams))

    def token_logits(self, encoded: Encoded, targets: Tensor, places: Tensor | None = None) -> Tensor:
        """Teacher-forced logits [real tokens, V] of `targets` [B, C, L], leaving out their padding.

        `places` [real tokens] index the flattened targets. Without them, a GPU must stop to count.
        """
        special = self.decoder.special_ids
        states = self.decoder(encoded, F.pad(targets[..., :-1], (1, 0), value=special.start))
        real = states[targets != special.pad] if places is None else states.flatten(0, 2)[places]
        return self.decoder.logits(real)
