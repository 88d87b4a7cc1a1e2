"""`export.json`: what an exported folder's graphs are, and how to feed them."""

from pathlib import Path
from typing import Literal

from lfan.config.schema import Config
from lfan.decoding.config import SearchConfig
from lfan.features.frames import Sampling
from lfan.features.framing import Framing
from lfan.io.files import read_versioned
from lfan.structures import StreamKind, StreamName

DESCRIPTION, NETWORK, FORMAT_VERSION = "export.json", "network.onnx", 1
PROBE, PROBE_SIDE = "int8-probe.onnx", 64


class ExportedStream(Config):
    """Its graph takes one group's `pixels` [rows, offsets, H, W, 3], and gives the arrays of `Features`."""

    kind: StreamKind
    sampling: Sampling
    offsets: tuple[float, ...]
    framing: Framing
    # For a video of 1, 2 and so on rows, those that go together. None is each row by itself.
    groups: list[list[list[int]]] | None = None
    precision: Literal["float32", "int8"]


class Export(Config):
    """The network takes one video's streams, padded to `sampling.frames`, and gives `Network.find`."""

    format_version: int = FORMAT_VERSION
    streams: dict[StreamName, ExportedStream]
    dtype: Literal["float16", "float32"]  # features are rounded to this, as those trained on were
    search: SearchConfig
    terms: dict[str, str]
    digest: str  # of the model that it was made from, and the precision


def graph_of(stream: str) -> str:
    return f"stream-{stream}.onnx"


def is_exported(path: str | Path | None) -> bool:
    return path is not None and Path(path, DESCRIPTION).is_file()


def read_export(folder: Path) -> Export:
    file = folder / DESCRIPTION
    return Export.parse(read_versioned(file, "exported model", FORMAT_VERSION), file)
