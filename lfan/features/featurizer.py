"""One video to all its streams. Both the store and the captioner get their features here."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from lfan.features.extractors import EXTRACTORS
from lfan.features.extractors.base import Extractor, Regions
from lfan.features.frames import PreparedVideo, all_streams, read_clips
from lfan.features.recipe import Recipe
from lfan.pretrained.weights import RANDOM
from lfan.runtime.devices import mixed_precision
from lfan.runtime.errors import LfanError
from lfan.runtime.lanes import Pending, in_lanes
from lfan.runtime.products import fast_products
from lfan.structures import Features
from lfan.video.reader import Video, VideoError

log = logging.getLogger(__name__)


class Featurizer:
    """Streams in `float32` run so, even if the recipe asks for int8 or bfloat16 and the device has it."""

    def __init__(self, recipe: Recipe, device: torch.device, float32: Collection[str] = ()) -> None:
        self.recipe, self.device, self.float32 = recipe, device, float32
        self._extractors: dict[str, Extractor] = {}

    def load(self, streams: Iterable[str]) -> dict[str, Extractor]:
        """The streams' extractors. Weights are loaded on first use."""
        return {name: self._extractors.get(name) or self._build(name) for name in streams}

    def precisions(self) -> dict[str, str]:
        """What each loaded stream really runs in: float32, bfloat16, int8 or int8+bfloat16."""
        precisions = {}
        for name, extractor in self._extractors.items():
            with self._autocast(name):
                mixed = ["bfloat16"] if torch.is_autocast_enabled(self.device.type) else []
            own = [] if extractor.precision == "float32" else [extractor.precision]
            precisions[name] = "+".join([*own, *mixed]) or "float32"
        return precisions

    def __call__(self, video: Video, streams: Iterable[str]) -> dict[str, Features]:
        return self.run(self.read(video, streams))

    def read(self, video: Video, streams: Iterable[str]) -> PreparedVideo:
        """Decode and preprocess. This is separate from `run`, so that a thread can do it meanwhile."""
        ((_, prepared),) = self.read_clips([video], [streams])
        if isinstance(prepared, VideoError):
            raise prepared
        return prepared

    def read_clips(
        self, clips: Sequence[Video], streams: Sequence[Iterable[str]]
    ) -> Iterator[tuple[int, PreparedVideo | VideoError]]:
        """Each clip of one file, with its own streams, as `frames.read_clips` yields them."""
        loaded = map(self.load, streams)
        return read_clips(
            clips, [{name: (self.recipe.of_stream(name), it) for name, it in each.items()} for each in loaded]
        )

    def run(self, prepared: PreparedVideo) -> dict[str, Features]:
        return self.start(prepared).result()

    def start(self, prepared: PreparedVideo) -> Pending[dict[str, Features]]:
        """The last rows may still be in their lanes, where the next video's can join them."""
        video, windows, frames = prepared
        streams = {name: self._start(name, windows[name], frames[name]) for name in self.load(windows)}
        return all_streams(streams, video)

    def frame_embedder(self, streams: Iterable[str]) -> Callable[[Image], np.ndarray] | None:
        """From one frame to its features [D], by the first of `streams` that sees each frame alone."""
        for name, extractor in self.load(streams).items():
            if extractor.stream_kind == "frames" and len(extractor.offsets) == 1 and extractor.rows_per_pass:
                return partial(self._embed, name)
        return None

    def _embed(self, name: str, frame: Image) -> np.ndarray:
        started = self._start(name, np.zeros((1, 1)), {0.0: self._extractors[name].prepare(frame)})
        return started.result().values[0]

    def _build(self, name: str) -> Extractor:
        config = self.recipe.streams[name]
        if getattr(config, "weights", None) == RANDOM:
            log.warning("Stream %r uses RANDOM weights, as its recipe asks.", name)
        if name in self.float32 and getattr(config, "int8", False):
            config = config.model_copy(update={"int8": False})
        # The fixed seed makes random weights the same in every process.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            extractor = EXTRACTORS[config.type](config)
        self._extractors[name] = extractor.to(self.device).eval()
        extractor.placed_on(self.device)
        return extractor

    def _autocast(self, name: str) -> torch.autocast:
        return mixed_precision(self.recipe.mixed_precision and name not in self.float32, self.device)

    def _start(self, name: str, windows: np.ndarray, frames: dict[float, Tensor]) -> Pending[Features]:
        extractor = self._extractors[name]
        lanes, step = 1, extractor.rows_per_pass
        if extractor.runs_in_lanes:
            lanes, step = torch.get_num_threads(), 1
        passes = np.split(windows, range(step, len(windows), step)) if step else [windows]
        jobs = [in_lanes(lanes, self._forward, name, times, frames) for times in passes]
        return Pending(partial(self._joined, name, jobs), jobs)

    @torch.inference_mode()
    def _forward(self, name: str, times: np.ndarray, frames: dict[float, Tensor]) -> Tensor | Regions:
        pixels = torch.stack([frames[time] for time in times.flat]).unflatten(0, times.shape)
        extractor = self._extractors[name]
        # int8 magnifies any change of rounding, so another engine would change one caption in seven.
        with self._autocast(name), fast_products() if extractor.precision == "float32" else nullcontext():
            return extractor(pixels.to(self.device))

    def _joined(self, name: str, jobs: Sequence[Future[Any]]) -> Features:
        extractor, outputs = self._extractors[name], [job.result() for job in jobs]
        dtype = getattr(torch, self.recipe.dtype)
        if isinstance(outputs[0], Regions):
            values, boxes, mask = (torch.cat(parts).cpu() for parts in zip(*outputs, strict=True))
            return Features(values.to(dtype).numpy(), boxes.float().clamp(0, 1).numpy(), mask.numpy())
        values = torch.cat(outputs)
        if values.ndim != {"frames": 2, "tokens": 3}.get(extractor.stream_kind):
            raise LfanError(
                f"The extractor of {name!r} gave {list(values.shape)}, but its `stream_kind` is "
                f"{extractor.stream_kind!r}. Frames are [T, D], tokens [T, N, D], and regions a `Regions`."
            )
        every_token = np.ones(values.shape[:2], bool) if extractor.stream_kind == "tokens" else None
        return Features(values.to("cpu", dtype).numpy(), mask=every_token)
