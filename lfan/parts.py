"""The public names for writing your own encoder, decoder or extractor. See docs/parts.md."""

from lfan.extraction.extractors.base import Extractor, Regions
from lfan.metrics.scorer import Scorer
from lfan.models.decoders.base import Decoder, Step
from lfan.models.encoders.base import Encoder
from lfan.structures import Encoded, EncodedWidths, Memory, Stream, Streams, StreamShape, Tracks

__all__ = [
    "Decoder",
    "Encoded",
    "EncodedWidths",
    "Encoder",
    "Extractor",
    "Memory",
    "Regions",
    "Scorer",
    "Step",
    "Stream",
    "StreamShape",
    "Streams",
    "Tracks",
]
