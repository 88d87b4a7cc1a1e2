"""The simplest encoder: the whole video as one vector."""

from collections.abc import Mapping

from pydantic import PositiveInt
from torch import nn

from lfan.config.schema import Probability
from lfan.models.encoders.base import Encoder
from lfan.models.encoders.sequences import FrameProjection, SequenceEncoder, one_sequence, one_sequence_widths
from lfan.models.layers.masking import masked_mean
from lfan.structures import Encoded, Memory, Streams, StreamShape


class MeanPoolEncoder(SequenceEncoder):
    class Config(Encoder.Config):
        width: PositiveInt = 512
        dropout: Probability = 0.3
        trend: bool = False  # add how the frames change from first to last, which tells left from right

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        self.project = FrameProjection(streams, config.width)
        self.trend = nn.Linear(config.width, config.width, bias=False) if config.trend else None
        self.output = nn.Sequential(nn.LayerNorm(config.width), nn.Dropout(config.dropout))
        self.widths = one_sequence_widths(config.width)

    def forward(self, streams: Streams) -> Encoded:
        frames = self.project(streams)
        mean = masked_mean(frames.values, frames.mask)
        if self.trend:
            counts = frames.mask.sum(dim=1, keepdim=True)
            times = (frames.mask.cumsum(dim=1) - (counts + 1) / 2) / counts  # their mean is zero
            mean = mean + self.trend(masked_mean(frames.values * 6 * times[..., None], frames.mask))
        mean = self.output(mean)
        return one_sequence(Memory(mean[:, None], frames.mask[:, :1]), frames)
