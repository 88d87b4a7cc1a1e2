"""The simplest encoder: the whole video as one vector."""

from collections.abc import Mapping

from pydantic import PositiveInt
from torch import nn

from lfan.config.schema import Probability
from lfan.models.encoders.base import Encoder
from lfan.models.encoders.sequences import FrameProjection, one_sequence, one_sequence_widths
from lfan.models.layers.masking import masked_mean
from lfan.structures import Encoded, Memory, Streams, StreamShape


class MeanPoolEncoder(Encoder):
    class Config(Encoder.Config):
        width: PositiveInt = 512
        dropout: Probability = 0.3

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        self.project = FrameProjection(streams, config.width)
        self.output = nn.Sequential(nn.LayerNorm(config.width), nn.Dropout(config.dropout))
        self.widths = one_sequence_widths(config.width)

    def forward(self, streams: Streams) -> Encoded:
        frames = self.project(streams)
        mean = self.output(masked_mean(frames.values, frames.mask))
        return one_sequence(Memory(mean[:, None], frames.mask[:, :1]), frames)
