"""The public names for writing a part of your own. See docs/parts.md."""

from importlib import import_module
from typing import Any

# Each loads on first use, since some need torch, which a metric or a caption format can do without.
_HOMES = {
    "Batch": "lfan.data.batches",
    "CaptionFile": "lfan.data.formats.file",
    "Record": "lfan.data.formats.rows",
    "Scorer": "lfan.metrics.scorer",
    "Encoder": "lfan.models.encoders.base",
    **dict.fromkeys(["CaptionFormat", "TableFormat"], "lfan.data.formats.base"),
    "Material": "lfan.kinds.material",
    "Candidate": "lfan.ranking.ranker",
    "Network": "lfan.kinds.network",
    **dict.fromkeys(["Decoder", "Step"], "lfan.models.decoders.base"),
    **dict.fromkeys(["Extractor", "Regions"], "lfan.features.extractors.base"),
    **dict.fromkeys(["Objective", "Task"], "lfan.training.objectives.base"),
    **dict.fromkeys(["Encoded", "EncodedWidths", "Memory", "Tracks"], "lfan.structures"),
    **dict.fromkeys(["Stream", "Streams", "StreamShape"], "lfan.structures"),
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'lfan.parts' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
