"""The captioner of a folder that `lfan export` wrote. It runs on ONNX Runtime, without torch."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL.Image import Image

from lfan.features.frames import PreparedVideo, all_streams, read_clips
from lfan.features.framing import Framing
from lfan.inference.captioner import Captioner
from lfan.inference.export_format import NETWORK, graph_of, read_export
from lfan.inference.graph import Graph
from lfan.ranking.corrections import STREAM, Corrections
from lfan.ranking.profiles import Profiles
from lfan.ranking.ranker import VOCABULARY, Candidate, Ranker, best_first, read_rarity
from lfan.runtime.errors import LfanError
from lfan.runtime.extras import require_extra
from lfan.runtime.lanes import Pending, in_lanes, usable_cores
from lfan.structures import Features
from lfan.text.vocabulary import Vocabulary
from lfan.video.reader import Video, VideoError


class _Preparer(NamedTuple):
    offsets: Sequence[float]
    prepare: Framing


class ExportedCaptioner(Captioner):
    def __init__(self, folder: Path, overrides: Sequence[str], device: str, prompt: str | None) -> None:
        if overrides or prompt is not None or device not in ("auto", "cpu"):
            raise LfanError(
                f"{folder} is an exported model, which runs on the CPU as it was exported. Leave out the "
                "settings, prompt and device. `lfan export` takes settings."
            )
        require_extra("export", "An exported model", "onnxruntime")
        self._export = read_export(folder)
        self._lanes = usable_cores()
        self._ranker = Ranker(
            Vocabulary.load(folder / VOCABULARY), read_rarity(folder), Profiles.read(folder)
        )
        self._corrections, self._search = Corrections.read(folder), Graph(folder / NETWORK, is_search=True)
        self._graphs = {
            name: Graph(folder / graph_of(name), is_int8=it.precision == "int8")
            for name, it in self._export.streams.items()
        }
        for name, stream in reversed(self._export.streams.items()):
            if stream.kind == "frames" and len(stream.offsets) == 1 and not stream.groups:
                self._embed = partial(self._embedding, name)

    def _read(self, clips: Sequence[Video]) -> Iterator[tuple[int, PreparedVideo | VideoError]]:
        streams = self._export.streams.items()
        readers = {name: (it.sampling, _Preparer(it.offsets, it.framing)) for name, it in streams}
        return read_clips(clips, [readers] * len(clips))  # type: ignore[list-item]

    def _encode(self, frames: PreparedVideo) -> Pending[dict[str, Features]]:
        streams = {
            name: self._start(name, [[frames.frames[name][time] for time in row] for row in windows])
            for name, windows in frames.windows.items()
        }
        return all_streams(streams, frames.video)

    def _embedding(self, name: str, frame: Image) -> np.ndarray:
        return self._start(name, [[self._export.streams[name].framing(frame)]]).result().values[0]

    def _start(self, name: str, windows: Sequence[Sequence[np.ndarray]]) -> Pending[Features]:
        """From each row's frames [H, W, 3]."""
        plans = self._export.streams[name].groups
        groups = plans[len(windows) - 1] if plans else [[row] for row in range(len(windows))]
        pixels = ({"pixels": np.array([windows[row] for row in group])} for group in groups)
        jobs = [in_lanes(self._lanes, self._graphs[name], each) for each in pixels]

        def result() -> Features:
            rows = {
                row: {key: it[at] for key, it in job.result().items()}
                for group, job in zip(groups, jobs, strict=True)
                for at, row in enumerate(group)
            }
            arrays = {key: np.stack([rows[row][key] for row in sorted(rows)]) for key in rows[0]}
            with np.errstate(over="ignore"):  # `all_streams` names it
                return Features(**arrays | {"values": arrays["values"].astype(self._export.dtype)})

        return Pending(result, jobs)

    def _rank(self, batch: list[dict[str, Features]]) -> list[list[Candidate]]:
        searches = [in_lanes(self._lanes, self._search, self._padded(video)) for video in batch]
        groups = [self._ranker.candidates(search.result())[0] for search in searches]
        if batch and self._export.search.consensus:
            groups = self._ranker.rescored(groups, self._export.search)
        return list(map(best_first, groups, map(self._corrections.caption_of, batch)))

    def _padded(self, video: Mapping[str, Features]) -> dict[str, np.ndarray]:
        inputs = {}
        for name in video.keys() - {STREAM}:
            rows, values = len(video[name].values), video[name].values.astype(np.float32)
            missing = self._export.streams[name].sampling.frames - rows
            for key, it in (
                {"mask": np.ones(rows, bool)} | video[name].arrays() | {"values": values}
            ).items():
                inputs[f"{name}.{key}"] = np.pad(it[None], [(0, 0), (0, missing), *[(0, 0)] * (it.ndim - 1)])
            inputs[f"{name}.lengths"] = np.array([rows], np.int64)
        return inputs

    def _identity(self) -> str:
        return self._export.digest
