"""What an encoder is."""

from typing import ClassVar

import torch
from torch import nn

from lfan.config.schema import PartConfig
from lfan.structures import Encoded, EncodedWidths, Memory, Stream, Streams, Tracks, UnpairedStream

# So that `torch.export` accepts what an encoder takes and gives. `lfan.structures` must not import torch.
for structure in (Stream, UnpairedStream, Memory, Tracks, Encoded):
    torch.export.register_dataclass(structure, serialized_type_name=f"lfan.parts.{structure.__name__}")


class Encoder(nn.Module):
    """The constructor takes the class's `Config` and each stream's `StreamShape`, and sets `widths`."""

    class Config(PartConfig):
        pass

    widths: EncodedWidths
    reads_tokens: ClassVar = False
    pairs_frames: ClassVar = True  # so all streams must be sampled at the same times

    def forward(self, streams: Streams) -> Encoded:
        raise NotImplementedError
