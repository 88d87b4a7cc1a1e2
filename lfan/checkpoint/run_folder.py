"""The files of a run folder."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from lfan.checkpoint.model_folder import MODEL_FOLDER
from lfan.checkpoint.upgrade import FORMAT_VERSION, upgrade
from lfan.config.loading import load_yaml
from lfan.data.manifest import Dataset, Manifest
from lfan.decoding.config import SearchConfig
from lfan.io.files import atomic_path, read_json_as, read_versioned, write_json
from lfan.metrics.scorer import Scores
from lfan.runtime.errors import LfanError

HEADER = "run.json"
SCORED_SPLITS = ("validation", "test")


class _Prediction(BaseModel):
    video_id: str
    caption: str


class _Metrics(BaseModel):
    validation: dict[str, int | float | str | None]
    test: dict[str, int | float | str | None]


class _Baselines(BaseModel):
    baselines: dict[str, _Metrics] = {}


class Choice(BaseModel):
    """A run's `folds.json`: what cross-validation chose."""

    epochs: int
    search: SearchConfig
    curve: list[float]  # the folds' score after 0, 1, 2 and so on epochs, where last measured
    captions: dict[str, str]  # of each clip, by the fold that held it out, with what the others chose


class LoggedEpoch(BaseModel):
    loss: float
    validation_score: float
    seconds: float


class Run:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.state = path / "state.pt"
        self.history = path / "history.json"
        self.metrics = path / "metrics.json"
        self.cost = path / "cost.json"
        self.folds = path / "folds.json"
        self.splits = path / "splits.json"
        self.videos = path / "videos.json"
        self.model = path / MODEL_FOLDER

    def exists(self) -> bool:
        return (self.path / HEADER).is_file()

    def predictions(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.json"

    def header(self) -> dict[str, Any]:
        if not self.exists():
            raise LfanError(
                f"{self.path} is not a run: it has no {HEADER}. Name a folder made by `lfan train`."
            )
        header = read_versioned(self.path / HEADER, "run", FORMAT_VERSION)
        if not isinstance(header.get("data_root"), str):
            raise LfanError(f"{self.path / HEADER} is damaged (it has no data_root). Restore it from a copy.")
        return header

    def write_header(self, values: Mapping[str, Any]) -> None:
        write_json(self.path / HEADER, {**values, "format_version": FORMAT_VERSION})

    def note_precisions(self, ran: Mapping[str, str]) -> None:
        """By stage, all that it has run in. The settings say only what was asked for."""
        header = self.header()
        noted = header.get("precisions", {})
        added = {stage: sorted({*noted.get(stage, []), precision}) for stage, precision in ran.items()}
        self.write_header(header | {"precisions": noted | added})

    def settings(self) -> dict[str, Any]:
        """The saved experiment, as plain values. It may be a stranger's, so its `plugins` are never run."""
        self.header()  # it says if this is no run, or one of a newer format
        return upgrade("settings", load_yaml(self.config))

    def manifest(self) -> Manifest:
        """Before format version 4 it has no clips, and in version 1 it is empty."""
        return read_json_as(self.videos, Manifest) if self.videos.exists() else Manifest()

    def membership(self) -> dict[str, list[str]]:
        """The annotated ids in each split, with or without a video."""
        return read_json_as(self.splits, dict[str, list[str]])

    def choice(self) -> Choice | None:
        return read_json_as(self.folds, Choice) if self.folds.exists() else None

    def epochs(self) -> list[LoggedEpoch]:
        return read_json_as(self.history, list[LoggedEpoch]) if self.history.exists() else []

    def scores(self) -> dict[str, Scores]:
        """By split."""
        self.header()
        if not self.metrics.exists():
            raise LfanError(f"{self.path} has no scores yet. Let `lfan train` finish, or run it again.")
        return dict(read_json_as(self.metrics, _Metrics))

    def baselines(self) -> dict[str, dict[str, Scores]]:
        """By baseline (`constant`, `nearest`, `start`) and split. An older run has none."""
        return {name: dict(each) for name, each in read_json_as(self.metrics, _Baselines).baselines.items()}

    def captions(self, split: str) -> dict[str, str]:
        return {it.video_id: it.caption for it in read_json_as(self.predictions(split), list[_Prediction])}

    def has_same_training_data(self, dataset: Dataset) -> bool:
        header = self.header()
        weights = header.get("weights_digests", {})
        return header.get("training_digest") == dataset.training_digest and all(
            weights.get(stream, digest) == digest for stream, digest in dataset.weights.items()
        )

    def is_finished(self, dataset: Dataset) -> bool:
        """Whether the run has scores, and they are of this data."""
        is_scored = self.metrics.exists() and self.header().get("test_digest") == dataset.test_digest
        return is_scored and self.has_same_training_data(dataset)

    def save_state(self, state: dict[str, Any]) -> None:
        with atomic_path(self.state) as temporary, temporary.open("wb") as file:
            torch.save(state, file)

    def load_state(self, decayed: Mapping[str, bool] | None = None) -> dict[str, Any]:
        try:
            with zipfile.ZipFile(self.state) as archive:  # torch writes checksums, but does not read them
                if any(part.compress_type for part in archive.filelist) or archive.testzip():
                    raise ValueError("not as it was saved")
            state = torch.load(self.state, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged pickle can raise almost anything
            raise LfanError(
                f"{self.state} is damaged, so training cannot resume. The model in {self.model} is "
                "unaffected; to train again, choose another --out."
            ) from error
        return upgrade("state", state, decayed)
