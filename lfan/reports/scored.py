"""A finished run's saved captions, beside the data that they were scored on."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from lfan.config.paths import data_root
from lfan.runs.opening import OpenRun, open_run
from lfan.runs.run import Run
from lfan.runtime.errors import LfanError

SAME_SCORE = 0.005  # a tenth of what the page's rounding hides


class ScoredRun:
    """`changed` names the splits that no longer give the saved scores, and `notices` says so."""

    def __init__(self, run: Run, splits: Sequence[str], overrides: Sequence[str]) -> None:
        run.require_scores()
        self.root, self.teacher = data_root(default=run.header()["data_root"]), run.header().get("teacher")
        self.captions = {split: run.captions(split) for split in splits}
        data = run.experiment(overrides).data
        # `videos` is the folder of the run's own footage, if it has one that is still there.
        self.videos: Path | None = None
        without_videos = ["data.videos=null"]
        if data.drawn:
            self.videos = data.drawn.folder(run.path, data.store)
            annotations = json.dumps(str(self.videos.absolute() / "captions.jsonl"))
            without_videos += ["data.drawn=null", f"data.annotations={annotations}"]
        elif data.videos and (folder := self.root / Path(data.videos).expanduser()).exists():
            self.videos = folder
        elif data.videos:
            overrides = ["data.videos=null", *overrides]
        self.experiment, self.saved, self.captioner, self.corpus = self._open(run, overrides, without_videos)

        self.clips = {split: {clip.video_id: clip for clip in self.corpus.splits[split]} for split in splits}
        self.scorers = {split: self.experiment.scorer(self.corpus.splits[split]) for split in splits}
        self.breakdowns = {split: self.scorers[split].breakdowns(self.captions[split]) for split in splits}
        self.changed = dict(self._changes(run))
        self.notices = list(self.changed.values())
        is_same_test = "test" not in splits or self.corpus.test_digest == run.header().get("test_digest")
        if not is_same_test and "test" not in self.changed:
            self.notices.append("The test videos or references have changed since scoring.")

    def rows(self, split: str) -> list[dict[str, Any]]:
        """Each clip's id, caption and own score."""
        scorer = self.scorers[split]
        score = getattr(scorer, "from_one_video", scorer.from_statistics)
        statistics, _ = self.breakdowns[split][scorer.main_metric]
        return [
            {"id": video_id, "caption": self.captions[split][video_id], "score": round(score(row), 2)}
            for video_id, row in zip(self.clips[split], statistics, strict=True)
        ]

    def references(self, split: str) -> dict[str, list[str]]:
        return {video_id: clip.captions for video_id, clip in self.clips[split].items()}

    def _open(self, run: Run, overrides: Sequence[str], without_videos: Sequence[str]) -> OpenRun:
        """A video that has been damaged since training stops extraction, but the store has its features."""
        try:
            return self._with_every_clip(run, overrides)
        except LfanError:
            if self.videos:
                with suppress(LfanError):  # the first error is the one that names the cause
                    return self._with_every_clip(run, [*overrides, *without_videos])
            raise

    def _with_every_clip(self, run: Run, overrides: Sequence[str]) -> OpenRun:
        opened = open_run(run, list(self.captions), overrides, "report")
        for split, captions in self.captions.items():
            if captions.keys() != {clip.video_id for clip in opened.corpus.splits[split]}:
                raise LfanError(
                    f"The {split} split now has other videos than {run.path} was scored on. Restore them."
                )
        return opened

    def _changes(self, run: Run) -> Iterator[tuple[str, str]]:
        for split, parts in self.breakdowns.items():
            saved, metric = run.scores()[split], self.scorers[split].main_metric
            now = {name: score(rows.sum(axis=0)) for name, (rows, score) in parts.items()}
            if any(not math.isclose(now[key], saved[key], abs_tol=SAME_SCORE) for key in now.keys() & saved):
                yield (
                    split,
                    f"The {split} references have changed since scoring. The tables have the saved scores, "
                    "but each clip's score is against today's references, on which the same captions get "
                    f"{metric} {now[metric]:.1f}.",
                )
