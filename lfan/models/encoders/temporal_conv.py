"""For sign translation: convolutions shorten a long sequence of frames, and a Transformer reads it."""

from collections.abc import Mapping

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.encoders.base import Encoder
from lfan.models.encoders.sequences import FrameProjection, SequenceEncoder, one_sequence, one_sequence_widths
from lfan.models.layers.masking import MaskedBatchNorm, zero_padding
from lfan.models.layers.positions import sinusoidal_positions
from lfan.models.layers.transformer import EncoderBlock, TransformerConfig
from lfan.structures import Encoded, Memory, Streams, StreamShape


class TemporalConvEncoder(SequenceEncoder):
    """`Encoded.frames` is taken before the convolutions, so each of its rows depends on one frame.

    SignCL trains the distances between those rows. They are not normalised, which would limit the distances.
    """

    class Config(TransformerConfig, Encoder.Config):
        width: PositiveInt = 512
        heads: PositiveInt = 8
        layers: PositiveInt = 3
        halvings: NonNegativeInt = 2
        kernel: PositiveInt = 5

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        width = config.width
        self.project = FrameProjection(streams, width)
        self.frame_layer = nn.Sequential(nn.GELU(), nn.Linear(width, width))
        self.halvings = nn.ModuleList(_Halving(width, config.kernel) for _ in range(config.halvings))
        self.dropout = nn.Dropout(config.dropout)
        self.blocks = nn.ModuleList(EncoderBlock(config, biased_keys=None) for _ in range(config.layers))
        self.widths = one_sequence_widths(width)

    def forward(self, streams: Streams) -> Encoded:
        projected = self.project(streams)
        frames = Memory(self.frame_layer(projected.values), projected.mask)
        states, mask = frames.values, frames.mask
        for halving in self.halvings:
            states, mask = halving(states, mask)
        states = self.dropout(states + sinusoidal_positions(states))
        for block in self.blocks:
            states = block(states, mask)
        return one_sequence(Memory(states, mask), frames)


class _Halving(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(width, width, kernel, padding="same", bias=False)
        self.norm = MaskedBatchNorm(width)

    def forward(self, states: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """[B, T, D] and [B, T] to half the length, rounded up."""
        states = torch.relu(self.norm(self.convolution(zero_padding(states, mask).mT).mT, mask))
        states = states.mT.contiguous()  # dropout draws in memory order, so seeded runs depend on this layout
        # After the ReLU, zeroed padding can never win the maximum.
        return F.max_pool1d(states, 2, ceil_mode=True).mT, mask[:, ::2]
