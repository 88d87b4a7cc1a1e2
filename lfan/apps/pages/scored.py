"""A finished run's saved captions, beside the data that they were scored on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lfan.config.paths import data_root
from lfan.runs.opening import open_run
from lfan.runs.run import Run
from lfan.runtime.errors import LfanError

log = logging.getLogger(__name__)


class ScoredRun:
    def __init__(self, run: Run, splits: Sequence[str], overrides: Sequence[str]) -> None:
        run.require_scores()
        root, videos = data_root(default=run.header()["data_root"]), run.experiment().data.videos
        if videos and not (root / Path(videos).expanduser()).exists():
            overrides = ["data.videos=null", *overrides]
        self.experiment, self.saved, self.captioner, self.corpus = open_run(run, splits, overrides, "report")
        self.captions = {split: run.captions(split) for split in splits}
        self.clips = {split: {clip.video_id: clip for clip in self.corpus.splits[split]} for split in splits}
        self.scorers = {split: self.experiment.scorer(self.corpus.splits[split]) for split in splits}
        if changed := [split for split in splits if self.captions[split].keys() != self.clips[split].keys()]:
            raise LfanError(
                f"The {changed[0]} split now has other videos than {run.path} was scored on. Restore them."
            )
        if "test" in splits and self.corpus.test_digest != run.header().get("test_digest"):
            log.warning(
                "The test data has changed since %s was scored, so clips' scores may differ.", run.path
            )

    def rows(self, split: str, statistics: np.ndarray) -> list[dict[str, Any]]:
        """Each clip's id, caption and own score. `statistics` are the scorer's."""
        score = self.scorers[split].from_statistics
        return [
            {"id": video_id, "caption": self.captions[split][video_id], "score": round(score(row), 2)}
            for video_id, row in zip(self.clips[split], statistics, strict=True)
        ]

    def references(self, split: str) -> dict[str, list[str]]:
        return {video_id: clip.captions for video_id, clip in self.clips[split].items()}
