"""An extractor, or a network with its search, as an ONNX file."""

import logging
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from PIL import Image
from torch import Tensor, nn

from lfan.decoding.config import SearchConfig
from lfan.features.extractors.base import Extractor, Regions
from lfan.features.framing import Framing
from lfan.kinds import Network
from lfan.runtime.errors import LfanError
from lfan.structures import Features, Stream, UnpairedStream

# Sizes with odd margins, so that a crop which is off by a pixel shows.
TRIAL_SIZES = ((331, 200), (150, 427))
ROUNDING = 1 / 255  # by which two libraries' resizing may differ, on average


class _Backbone(nn.Module):
    def __init__(self, extractor: Extractor, framing: Framing) -> None:
        super().__init__()
        self.extractor, self.framing = extractor, framing

    def standardised(self, pixels: Tensor) -> Tensor:
        """Bytes [..., H, W, 3] to what `prepare` gives: [..., 3, H, W]."""
        mean, std = map(torch.tensor, (self.framing.mean, self.framing.std))
        return ((pixels / 255 - mean) / std).movedim(-1, -3)

    def forward(self, pixels: Tensor) -> tuple[Tensor, ...]:
        made = self.extractor(self.standardised(pixels))
        if isinstance(made, Regions):
            return made.values, made.boxes.clamp(0, 1), made.mask
        is_tokens = self.extractor.stream_kind == "tokens"
        return (made, torch.ones(made.shape[:2], dtype=torch.bool)) if is_tokens else (made,)


class _Search(nn.Module):
    def __init__(self, network: Network, config: SearchConfig, names: list[str]) -> None:
        super().__init__()
        self.network, self.config, self.names = network, config, names

    def find(self, *inputs: Tensor) -> dict[str, Tensor]:
        parts: dict[str, dict[str, Any]] = {}
        for name, tensor in zip(self.names, inputs, strict=True):
            stream, _, key = name.partition(".")
            parts.setdefault(stream, {})[key] = tensor
        streams = {name: (UnpairedStream if "lengths" in it else Stream)(**it) for name, it in parts.items()}
        return self.network.find(streams, (), self.config)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return tuple(self.find(*inputs).values())


def framing_of(extractor: Extractor) -> Framing | None:
    """None unless it does what `prepare` does, which a subclass or a model's settings may have changed."""
    try:
        framing = extractor.framing()
    except (AttributeError, LookupError, TypeError, ValueError):  # settings of a kind that it doesn't know
        return None
    for frame in map(_trial_frame, TRIAL_SIZES) if framing else ():
        assert framing
        ours, theirs = (
            _Backbone(extractor, framing).standardised(_bytes(framing, frame)),
            extractor.prepare(frame),
        )
        if ours.shape != theirs.shape or (ours - theirs).abs().mean() * min(framing.std) > ROUNDING:
            return None
    return framing


def write_backbone(extractor: Extractor, framing: Framing, file: Path, what: str) -> Features:
    """Returns the features of a trial picture."""
    module, frame = _Backbone(extractor, framing), _bytes(framing, _trial_frame(TRIAL_SIZES[0]))
    pixels = frame.repeat(len(extractor.groups(1)[0]), len(extractor.offsets), 1, 1, 1)
    made = module(pixels)
    names = {1: ["values"], 2: ["values", "mask"], 3: ["values", "boxes", "mask"]}[len(made)]
    sides = None if framing.is_fixed else [dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)]
    _write(module, {"pixels": pixels}, names, file, what, dynamic_shapes=sides)
    return Features(**{name: it[:1].numpy() for name, it in zip(names, made, strict=True)})


def write_search(network: Network, config: SearchConfig, videos: Mapping[str, Stream], file: Path) -> None:
    """The whole search for one video of the shapes of `videos`, with its steps laid end to end."""
    inputs = {
        f"{name}.{key}": it
        for name, each in videos.items()
        for key, it in vars(each).items()
        if it is not None
    }
    module = _Search(network, config.model_copy(update={"mixed_precision": False}), list(inputs))
    _write(module, inputs, list(module.find(*inputs.values())), file, "Its network")
    # So long a graph takes a second to optimise, which is better spent now. This level suits any processor.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath, options.log_severity_level = f"{file}.optimised", 4
    onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    Path(options.optimized_model_filepath).replace(file)


def _write(
    module: nn.Module, inputs: dict[str, Tensor], outputs: list[str], file: Path, what: str, **options: Any
) -> None:
    names: dict[str, Any] = {"input_names": list(inputs), "output_names": outputs}
    try:
        with _quiet():
            program = torch.onnx.export(module.eval(), (*inputs.values(),), verbose=False, **names, **options)
    except torch.onnx.OnnxExporterError as error:
        cause = " ".join(str(error.__cause__ or error).split())[:300]
        raise LfanError(f"{what} cannot be exported to ONNX ({cause}).") from error
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # stack traces, with this machine's paths
    program.save(file)


@contextmanager
def _quiet() -> Iterator[None]:
    """The exporter comments at length on the libraries' code, which no user can act on."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)


def _trial_frame(size: tuple[int, int]) -> Image.Image:
    noise = np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8)
    return Image.fromarray(noise).resize(size)


def _bytes(framing: Framing, frame: Image.Image) -> Tensor:
    return torch.tensor(framing(frame))
