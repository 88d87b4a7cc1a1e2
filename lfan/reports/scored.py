"""A finished run's saved captions, beside the references that they were scored on."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lfan.checkpoint.run_folder import Run
from lfan.config.paths import data_root
from lfan.data.manifest import Manifest
from lfan.evaluation.opening import Setup, open_dataset
from lfan.metrics.scoring import scorer_for
from lfan.runtime.errors import LfanError

SAME_SCORE = 0.005  # a tenth of what the page's rounding hides


class ScoredRun:
    """`notices` tell of leaks, and of the splits that have `changed` and no longer give the saved scores."""

    def __init__(self, run: Run, splits: Sequence[str], overrides: Sequence[str]) -> None:
        self.run, self.scores = run, run.scores()
        self.root, self.teacher = data_root(default=run.header()["data_root"]), run.header().get("teacher")
        self.setup = Setup.of_run(run, overrides, sections=("device", "plugins", "data"))
        self.captions = {split: run.captions(split) for split in splits}
        self.manifest = manifest if (manifest := run.manifest()).splits else self._from_annotations(splits)
        self.scorers = {
            split: scorer_for(self.setup.scoring, self.manifest.splits[split], self.captions[split])
            for split in splits
        }
        self.breakdowns = {split: self.scorers[split].breakdowns(self.captions[split]) for split in splits}
        self.changed, self.notices = set[str](), list[str]()
        for split in splits:
            self._check(split)

    @property
    def videos(self) -> Path | None:
        """The folder of the run's own footage, if it has one that is still there."""
        data = self.setup.data
        if data.drawn:
            return data.drawn.folder(self.run.path, data.store)
        folder = self.root / Path(data.videos or "").expanduser()
        return folder if data.videos and folder.exists() else None

    def rows(self, split: str) -> list[dict[str, Any]]:
        """Each clip's id, caption and own score."""
        scorer = self.scorers[split]
        score = getattr(scorer, "from_one_video", scorer.from_statistics)
        statistics, _ = self.breakdowns[split][scorer.main_metric]
        return [
            {"id": it.video_id, "caption": self.captions[split][it.video_id], "score": round(score(row), 2)}
            for it, row in zip(self.manifest.splits[split], statistics, strict=True)
        ]

    def _from_annotations(self, splits: Sequence[str]) -> Manifest:
        """A run of format version 3 or before kept no captions, so they are read as they are today."""
        data = self.setup.data if self.videos else self.setup.data.model_copy(update={"videos": None})
        dataset = open_dataset(self.run, data, splits, self.setup.device)
        for split, captions in self.captions.items():
            if captions.keys() != dataset.references(split).keys():
                raise LfanError(
                    f"The {split} split has other videos than {self.run.path} was scored on. Restore them."
                )
        return dataset

    def _check(self, split: str) -> None:
        saved, metric = self.scores[split], self.scorers[split].main_metric
        if count := saved.get("leaked_videos"):
            self.notices.append(
                f"The model was trained on {count} of these {len(self.captions[split])} {split} clips, so "
                "those scores are no fair test."
            )
        now = {name: score(rows.sum(axis=0)) for name, (rows, score) in self.breakdowns[split].items()}
        if any(not math.isclose(now[key], saved[key], abs_tol=SAME_SCORE) for key in now.keys() & saved):
            self.changed.add(split)
            self.notices.append(
                f"The {split} references have changed since scoring. The tables have the saved scores, but "
                "each clip's score is against today's references, on which the same captions get "
                f"{metric} {now[metric]:.1f}."
            )
