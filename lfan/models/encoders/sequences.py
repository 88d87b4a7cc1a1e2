"""What the encoders that read one vector a frame have in common."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from lfan.models.layers.masking import masked_mean, zero_padding
from lfan.structures import Encoded, EncodedWidths, Memory, Streams, StreamShape, require_equal_frames


def frame_mask(streams: Streams) -> Tensor:
    """[B, T]. With regions alone, a clip ends at its last frame that has any."""
    require_equal_frames({name: stream.mask.shape[1] for name, stream in streams.items()})
    masks = [stream.mask for stream in streams.values()]
    for mask in masks:
        if mask.ndim == 2:
            return mask
    mask = masks[0].any(dim=2).flip(1).cumsum(dim=1).flip(1) > 0
    mask[:, 0] = True
    return mask


class FrameProjection(nn.Module):
    """All streams side by side, mapped to one width. Regions are averaged within each frame."""

    def __init__(self, streams: Mapping[str, StreamShape], width: int) -> None:
        super().__init__()
        self.names = sorted(streams)
        self.norms = nn.ModuleList(nn.LayerNorm(streams[name].width) for name in self.names)
        self.linear = nn.Linear(sum(shape.width for shape in streams.values()), width)

    def forward(self, streams: Streams) -> Memory:
        frames, columns = frame_mask(streams), []
        for name, norm in zip(self.names, self.norms, strict=True):
            values, mask = streams[name].values, streams[name].mask
            columns.append(norm(zero_padding(values, mask) if mask.ndim == 2 else masked_mean(values, mask)))
        return Memory(self.linear(torch.cat(columns, dim=-1)), frames)


def one_sequence(sequence: Memory, frames: Memory | None = None) -> Encoded:
    """An encoding whose only memory is `sequence`, which also serves as the frames unless they are given."""
    return Encoded(masked_mean(sequence.values, sequence.mask), {"video": sequence}, frames or sequence)


def one_sequence_widths(width: int) -> EncodedWidths:
    return EncodedWidths(pooled=width, memories={"video": width}, frames=width)
