"""A Transformer over the frames."""

from collections.abc import Mapping

from pydantic import PositiveInt
from torch import nn

from lfan.models.encoders.base import Encoder
from lfan.models.encoders.sequences import FrameProjection, SequenceEncoder, one_sequence, one_sequence_widths
from lfan.models.layers.transformer import EncoderBlock, LearntPositions, TransformerConfig
from lfan.structures import Encoded, Memory, Streams, StreamShape


class FrameEmbedding(nn.Module):
    """Projected frames with learnt positions."""

    class Config(TransformerConfig, Encoder.Config):
        max_frames: PositiveInt = 64
        head_bias: bool = True

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        self.project = FrameProjection(streams, config.width)
        self.positions = LearntPositions(config.max_frames, config.width, "model.encoder.max_frames")
        self.output = nn.Sequential(nn.LayerNorm(config.width), nn.Dropout(config.dropout))

    def forward(self, streams: Streams) -> Memory:
        frames = self.project(streams)
        return Memory(self.output(self.positions(frames.values)), frames.mask)


class TransformerEncoder(SequenceEncoder):
    class Config(FrameEmbedding.Config):
        layers: PositiveInt = 1

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        self.embed = FrameEmbedding(config, streams)
        biased_keys = config.max_frames if config.head_bias else None
        self.blocks = nn.ModuleList(EncoderBlock(config, biased_keys) for _ in range(config.layers))
        self.widths = one_sequence_widths(config.width)

    def forward(self, streams: Streams) -> Encoded:
        frames = self.embed(streams)
        states = frames.values
        for block in self.blocks:
            states = block(states, frames.mask)
        return one_sequence(Memory(states, frames.mask))
