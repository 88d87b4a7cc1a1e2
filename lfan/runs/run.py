"""The files of a run folder."""

import logging
import zipfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from lfan.config.former import with_former_defaults
from lfan.config.loading import load_yaml, origin_of, with_overrides
from lfan.config.plugins import load_plugin
from lfan.data.corpus import Corpus
from lfan.data.formats.records import as_prediction_list
from lfan.decoding.config import SearchConfig
from lfan.features.store.folder import RECIPE
from lfan.io.files import (
    atomic_path,
    read_json_as,
    read_versioned,
    write_json,
)
from lfan.metrics import SCORERS
from lfan.metrics.scorer import Scores
from lfan.runs.experiment import Experiment
from lfan.runs.saved_model import MODEL_FOLDER
from lfan.runtime.errors import LfanError
from lfan.training.objectives.table import OBJECTIVES

FORMAT_VERSION = 3
HEADER = "run.json"

log = logging.getLogger(__name__)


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


class _TimedEpoch(BaseModel):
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

    def predictions(self, split: str) -> Path:
        return self.path / "predictions" / f"{split}.json"

    def header(self) -> dict[str, Any]:
        if not (self.path / HEADER).is_file():
            raise LfanError(
                f"{self.path} is not a run: it has no {HEADER}. Name a folder made by `lfan train`."
            )
        header = read_versioned(self.path / HEADER, "run", FORMAT_VERSION)
        if not isinstance(header.get("data_root"), str):
            raise LfanError(f"{self.path / HEADER} is damaged (it has no data_root). Restore it from a copy.")
        return header

    def experiment(self, overrides: Sequence[str] = (), existing_store: bool = False) -> Experiment:
        """The saved config, for reading the run. It may be a stranger's, so its `plugins` are not run.

        With `existing_store`, it can name a store but not cause one to be made.
        """
        values: dict[str, Any] = load_yaml(self.config) | {"plugins": []}
        if choice := self.choice():
            values["search"] = choice.search.plain()
        for file in with_overrides(values, overrides)["plugins"] or ():
            load_plugin(file)
        if isinstance(objectives := values.get("objectives"), dict) and not objectives.keys() <= {
            *OBJECTIVES
        }:
            del values["objectives"]  # only training needs an objective's plug-in
        origin = origin_of(self.config, overrides)
        experiment = with_former_defaults(Experiment.parse(with_overrides(values, overrides), origin))
        store, recipe = experiment.data.store, experiment.recipe
        if not (existing_store and store and recipe) or store != values["data"].get("store"):
            return experiment
        if any(each.startswith("data.store=") for each in overrides) or all(
            Path(store, name, RECIPE).exists() for name in recipe.streams
        ):
            return experiment
        log.warning("The run's features are not in %s. If they have moved, set data.store.", store)
        values = with_overrides(values, [*overrides, "data.store=null"])
        return with_former_defaults(Experiment.parse(values, origin))

    def started_with(self) -> Experiment:
        """The saved config, whole. Any plug-ins that it names must have been loaded."""
        return with_former_defaults(Experiment.parse(load_yaml(self.config), self.config))

    def choice(self) -> Choice | None:
        return read_json_as(self.folds, Choice) if self.folds.exists() else None

    def membership(self) -> dict[str, list[str]]:
        """The ids in each split."""
        return read_json_as(self.splits, dict[str, list[str]])

    def scores(self) -> dict[str, Scores]:
        """By split."""
        return dict(read_json_as(self.metrics, _Metrics))

    def baselines(self) -> dict[str, dict[str, Scores]]:
        """By baseline (`constant`, `nearest`, `start`) and split. An older run has none."""
        return {name: dict(each) for name, each in read_json_as(self.metrics, _Baselines).baselines.items()}

    def epoch_seconds(self) -> list[float]:
        return [epoch.seconds for epoch in read_json_as(self.history, list[_TimedEpoch])]

    def save_results(
        self,
        experiment: Experiment,
        corpus: Corpus,
        captions: dict[str, dict[str, str]],
        scores: dict[str, Scores],
        baselines: dict[str, dict[str, Scores]],
        verdict: str,
    ) -> None:
        """`captions` and `scores` are by split, and so is each of `baselines`."""
        for split, of_split in captions.items():
            write_json(self.predictions(split), as_prediction_list(of_split))
        write_json(self.metrics, scores | {"baselines": baselines})
        scorer = SCORERS[experiment.scoring.type].describe(experiment.scoring)
        results = {"test_digest": corpus.test_digest, "verdict": verdict}
        write_json(self.path / HEADER, self.header() | scorer | results)

    def is_finished(self, corpus: Corpus) -> bool:
        """Whether the run has scores, and they are of this data."""
        header = self.header() if self.metrics.exists() else {}
        return self.has_same_training_data(header, corpus) and header.get("test_digest") == corpus.test_digest

    @staticmethod
    def has_same_training_data(header: dict[str, Any], corpus: Corpus) -> bool:
        weights = header.get("weights_digests", {})
        return header.get("training_digest") == corpus.training_digest and all(
            weights.get(stream, digest) == digest for stream, digest in corpus.weights.items()
        )

    def require_scores(self) -> None:
        self.header()
        if not self.metrics.exists():
            raise LfanError(f"{self.path} has no scores yet. Let `lfan train` finish, or run it again.")

    def captions(self, split: str) -> dict[str, str]:
        rows = read_json_as(self.predictions(split), list[_Prediction])
        return {row.video_id: row.caption for row in rows}

    def save_state(self, state: dict[str, Any]) -> None:
        with atomic_path(self.state) as temporary, temporary.open("wb") as file:
            torch.save(state, file)

    def load_state(self) -> dict[str, Any]:
        try:
            with zipfile.ZipFile(self.state) as archive:  # torch writes checksums, but does not read them
                if any(part.compress_type for part in archive.filelist) or archive.testzip():
                    raise ValueError("not as it was saved")
            return torch.load(self.state, map_location="cpu", weights_only=True)
        except Exception as error:  # a damaged pickle can raise almost anything
            raise LfanError(
                f"{self.state} is damaged, so training cannot resume. The model in {self.model} is "
                "unaffected; to train again, choose another --out."
            ) from error
