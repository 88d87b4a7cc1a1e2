"""The starter's backbone on each engine, in turns on one core. Needs LFAN_DATA and the `export` extra.

    python benchmarks/engines.py [--clips 12]

OpenVINO takes part if it is installed. Each time is the median for a clip's three frames.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
import typer

from lfan.config.loading import load_yaml
from lfan.config.paths import data_root
from lfan.exporting.graphs import write_backbone
from lfan.exporting.int8 import quantize
from lfan.features.featurizer import Featurizer
from lfan.features.recipe import Recipe
from lfan.inference.graph import Graph
from lfan.runtime.memory import reusing_memory
from lfan.video.reader import Video

STREAM, FLOAT32 = "appearance", "streams.appearance.int8=false"
Engine = Callable[[Video], Callable[[], np.ndarray]]  # reads a clip, and gives the work that is timed


def featurizer(*overrides: str) -> Featurizer:
    return Featurizer(Recipe.parse(load_yaml("siglip", overrides), "siglip"), torch.device("cpu"))


def in_torch(own: Featurizer, video: Video) -> Callable[[], np.ndarray]:
    prepared = own.read(video, [STREAM])
    return lambda: own.run(prepared)[STREAM].values


def all_engines(file: Path) -> dict[str, Engine]:
    extractor = (exact := featurizer(FLOAT32)).load([STREAM])[STREAM]

    def of_graph(run: Callable[[dict], dict], video: Video) -> Callable[[], np.ndarray]:
        frames = [extractor.framing()(frame)[None, None] for frame, _ in video.frames_at(video.instants(3))]
        return lambda: np.concatenate([run({"pixels": each})["values"] for each in frames])

    engines = {
        "torch, float32": partial(in_torch, exact),
        "torch, bfloat16": partial(in_torch, featurizer(FLOAT32, "mixed_precision=true")),
        "torch, lfan's int8": partial(in_torch, featurizer()),
    }
    with torch.no_grad():
        write_backbone(extractor, extractor.framing(), file, "SigLIP")
    if find_spec("openvino"):
        sys.modules["openvino_telemetry"] = None
        import openvino

        model = openvino.Core().compile_model(file, "CPU", {"INFERENCE_NUM_THREADS": 1})
        engines["OpenVINO, its default precision"] = partial(of_graph, model)
    quantize(file)
    return engines | {"ONNX Runtime, the export's int8": partial(of_graph, Graph(file, is_int8=True))}


def main(clips: int = 12) -> None:
    torch.set_num_threads(1)
    with TemporaryDirectory() as folder, reusing_memory():
        engines = all_engines(Path(folder, "backbone.onnx"))
        seconds, features = ({name: [] for name in engines} for _ in range(2))
        for video in map(Video, sorted(data_root().glob("msrvtt-mini/videos/*"))[:clips]):
            for name, engine in engines.items():
                work, started = engine(video), time.perf_counter()
                features[name].append(torch.tensor(work()).float())
                seconds[name].append(time.perf_counter() - started)
    for name in engines:
        cosines = torch.cosine_similarity(torch.cat(features[name]), torch.cat(features["torch, float32"]))
        print(f"{name:34}{np.median(seconds[name]):.3f} s, cosine to float32 {cosines.mean():.4f}")


if __name__ == "__main__":
    typer.run(main)
