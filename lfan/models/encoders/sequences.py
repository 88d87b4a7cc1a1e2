"""What the encoders that read one vector a frame have in common."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from lfan.models.encoders.base import Encoder
from lfan.models.layers.masking import masked_mean, zero_padding
from lfan.models.ops.rows import take_rows
from lfan.runtime.errors import LfanError
from lfan.structures import Encoded, EncodedWidths, Memory, Streams, StreamShape, UnpairedStream


class SequenceEncoder(Encoder):
    """It begins with a `FrameProjection`, and so reads any streams."""

    reads_tokens = True
    pairs_frames = False


def frame_mask(streams: Streams) -> Tensor:
    """[B, T], of streams that are paired. With regions alone, a clip ends at its last frame that has any."""
    masks = [stream.mask for stream in streams.values()]
    if (lengths := _lengths(streams)) or any(mask.shape[1] != masks[0].shape[1] for mask in masks):
        counts = {
            name: lengths[name].tolist() if lengths else it.mask.shape[1] for name, it in streams.items()
        }
        raise LfanError(
            f"This encoder pairs the streams frame by frame, but they differ in their frames: {counts}. "
            "Extract them again with one `frames` and `fps`."
        )
    for mask in masks:
        if mask.ndim == 2:
            return mask
    mask = masks[0].any(dim=2).flip(1).cumsum(dim=1).flip(1) > 0
    mask[:, 0] = True
    return mask


def _lengths(streams: Streams) -> dict[str, Tensor]:
    return {name: stream.lengths for name, stream in streams.items() if isinstance(stream, UnpairedStream)}


class FrameProjection(nn.Module):
    """All streams side by side, mapped to one width. Regions and tokens are averaged within each frame.

    Beside each frame of a video's longest stream stands the row of each other that is nearest in time.
    """

    def __init__(self, streams: Mapping[str, StreamShape], width: int) -> None:
        super().__init__()
        self.names = sorted(streams)
        self.norms = nn.ModuleList(nn.LayerNorm(streams[name].width) for name in self.names)
        self.linear = nn.Linear(sum(shape.width for shape in streams.values()), width)

    def forward(self, streams: Streams) -> Memory:
        columns = {}
        for name, norm in zip(self.names, self.norms, strict=True):
            values, mask = streams[name].values, streams[name].mask
            columns[name] = norm(zero_padding(values, mask) if mask.ndim == 2 else masked_mean(values, mask))
        if lengths := _lengths(streams):
            longest = torch.stack(list(lengths.values())).amax(dim=0)[:, None]
            places = torch.arange(max([it.shape[1] for it in columns.values()]), device=longest.device)
            frames = places < longest
            for name, column in columns.items():
                nearest = (2 * places + 1) * lengths[name][:, None] // (2 * longest)
                columns[name] = take_rows(column, nearest * frames)
        else:
            frames = frame_mask(streams)
        return Memory(self.linear(torch.cat(list(columns.values()), dim=-1)), frames)


def one_sequence(sequence: Memory, frames: Memory | None = None) -> Encoded:
    """An encoding whose only memory is `sequence`, which also serves as the frames unless they are given."""
    return Encoded(masked_mean(sequence.values, sequence.mask), {"video": sequence}, frames or sequence)


def one_sequence_widths(width: int) -> EncodedWidths:
    return EncodedWidths(pooled=width, memories={"video": width}, frames=width)
