"""What an encoder is."""

from torch import nn

from lfan.config.schema import PartConfig
from lfan.structures import Encoded, EncodedWidths, Streams


class Encoder(nn.Module):
    """The constructor takes the class's `Config` and each stream's `StreamShape`, and sets `widths`."""

    class Config(PartConfig):
        pass

    widths: EncodedWidths

    def forward(self, streams: Streams) -> Encoded:
        raise NotImplementedError
