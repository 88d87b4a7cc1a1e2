"""The public names for writing a part of your own. See docs/parts.md."""

from lfan.data.batches import Batch
from lfan.extraction.extractors.base import Extractor, Regions
from lfan.metrics.scorer import Scorer
from lfan.models.decoders.base import Decoder, Step
from lfan.models.encoders.base import Encoder
from lfan.objectives.base import Objective, Task
from lfan.structures import Encoded, EncodedWidths, Memory, Stream, Streams, StreamShape, Tracks

__all__ = [
    "Batch",
    "Decoder",
    "Encoded",
    "EncodedWidths",
    "Encoder",
    "Extractor",
    "Memory",
    "Objective",
    "Regions",
    "Scorer",
    "Step",
    "Stream",
    "StreamShape",
    "Streams",
    "Task",
    "Tracks",
]
