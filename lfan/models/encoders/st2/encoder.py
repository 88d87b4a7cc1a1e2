"""ST2: SH-ST runs the state-space module beside a Transformer; TH-ST runs both on their joined outputs."""

from collections.abc import Mapping
from typing import Literal

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lfan.models.encoders.sequences import SequenceEncoder, one_sequence, one_sequence_widths
from lfan.models.encoders.st2.mixers import MIXERS, DbmMixer, VimMixer
from lfan.models.encoders.transformer import FrameEmbedding
from lfan.models.layers.transformer import EncoderBlock
from lfan.models.ops.rows import take_rows
from lfan.structures import Encoded, Memory, Streams, StreamShape

Join = Literal["interleave", "concatenate"]


class St2Encoder(SequenceEncoder):
    class Config(FrameEmbedding.Config):
        mixer: Literal["vim", "dbm"] | None = "vim"  # None leaves SH-ST's Transformer alone
        expansion: PositiveInt | None = None  # the scan's width over `width`; None is 2 for ViM, 1 for DBM
        state_size: PositiveInt = 16
        kernel: PositiveInt = 4
        th_st: bool = True
        join: Join = "interleave"

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        width, bias = config.width, config.head_bias
        self.join = config.join
        self.widths = one_sequence_widths(width)
        self.embed = FrameEmbedding(config, streams)
        self.beside = EncoderBlock(config, config.max_frames if bias else None)
        self.state_space = _StateSpace(config, MIXERS[config.mixer]) if config.mixer else None
        if self.state_space:
            self.after = (
                EncoderBlock(config, 2 * config.max_frames if bias else None) if config.th_st else None
            )
            self.merge = nn.Sequential(nn.Linear(2 * width, width), nn.LayerNorm(width))

    def forward(self, streams: Streams) -> Encoded:
        frames = self.embed(streams)
        mask = frames.mask
        attended = self.beside(frames.values, mask)
        if self.state_space is None:
            return one_sequence(Memory(attended, mask))

        scanned = self.state_space(frames.values, mask)
        tokens = torch.stack([scanned, attended], dim=2).flatten(1, 2)  # each frame's two in turn: [B, 2T, D]
        if self.after:
            places, joined_mask = joined_places(mask, self.join), mask.repeat_interleave(2, dim=1)
            joined = take_rows(tokens, places.argsort(dim=1))
            joined = self.after(self.state_space(joined, joined_mask), joined_mask)
            tokens = take_rows(joined, places)
        return one_sequence(Memory(self.merge(tokens.reshape(*mask.shape, -1)), mask))


class _StateSpace(nn.Module):
    """The one module that SH-ST and TH-ST share."""

    def __init__(self, config: St2Encoder.Config, mixer: type[VimMixer | DbmMixer]) -> None:
        super().__init__()
        inner = config.width * (config.expansion or mixer.usual_expansion)
        self.norm = nn.LayerNorm(config.width)
        self.mixer = mixer(config.width, inner, config.state_size, config.kernel)
        self.dropout = nn.Dropout(config.dropout)

    def forward(self, states: Tensor, mask: Tensor) -> Tensor:
        return states + self.dropout(self.mixer(self.norm(states), mask))


def joined_places(mask: Tensor, join: Join) -> Tensor:
    """Where each frame's two tokens go in the joined sequence: [B, 2T]. Padding stays at the end."""
    frame = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
    interleaved = torch.stack([2 * frame, 2 * frame + 1], dim=2)
    if join == "interleave":
        return interleaved.flatten(1)
    concatenated = torch.stack([frame, frame + mask.sum(dim=1, keepdim=True)], dim=2)
    return torch.where(mask[..., None], concatenated, interleaved).flatten(1)
