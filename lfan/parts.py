"""The public names for writing a part of your own. See docs/parts.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lfan.metrics.scorer import Scorer

if TYPE_CHECKING:
    from lfan.data.batches import Batch
    from lfan.features.extractors.base import Extractor, Regions
    from lfan.models.decoders.base import Decoder, Step
    from lfan.models.encoders.base import Encoder
    from lfan.structures import Encoded, EncodedWidths, Memory, Stream, Streams, StreamShape, Tracks
    from lfan.training.objectives.base import Objective, Task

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

# These need torch, so they load on first use, and scoring with a plug-in metric starts quickly.
_MODULES = (
    "lfan.data.batches",
    "lfan.features.extractors.base",
    "lfan.models.decoders.base",
    "lfan.models.encoders.base",
    "lfan.training.objectives.base",
    "lfan.structures",
)


def __getattr__(name: str) -> Any:
    if name in __all__:
        for module in map(import_module, _MODULES):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module 'lfan.parts' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
