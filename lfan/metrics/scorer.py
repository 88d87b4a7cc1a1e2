"""The base class of every metric."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from lfan.config.schema import PartConfig
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track

VIDEOS_IN_BLOCK = 1000

# Numbers by metric, or None for an unavailable one. sacreBLEU adds its `signature`.
Scores = dict[str, Any]
# Statistics [videos, k], and the function that turns the sum of any of their rows into the metric.
Breakdown = tuple[np.ndarray, Callable[[np.ndarray], float]]


class Scorer:
    """Scores one caption for each video.

    A subclass sets `main_metric` and writes `score_video`; the metric is then the mean over the videos.
    A metric that is not a mean, such as corpus BLEU, overrides `statistics` and `from_statistics` instead.
    """

    class Config(PartConfig):
        pass

    main_metric: str  # its name. It chooses checkpoints, so higher must be better.
    can_count_characters = False  # where the references have no spaces between words

    def __init__(self, references: Mapping[str, Sequence[str]], config: Any) -> None:
        if not isinstance(getattr(type(self), "main_metric", None), str):
            raise LfanError(f'The scorer {config.type!r} must name its metric: main_metric = "Name".')
        self.references, self.config = references, config

    def score_video(self, prediction: str, references: Sequence[str]) -> float:
        """The score of one video's caption. The texts are as the files give them, not tokenized."""
        raise LfanError(f"The scorer {self.config.type!r} must define score_video(prediction, references).")

    def statistics(self, predictions: Mapping[str, str]) -> np.ndarray:
        """[videos, k], in the order of the references. Confidence intervals resample these rows."""
        scores: list[float] = []
        for video in in_turn(list(self.references), self.main_metric):
            score = self.score_video(predictions[video], self.references[video])
            if not isinstance(score, Real | np.bool_) or not math.isfinite(score):
                raise LfanError(
                    f"The scorer {self.config.type!r} gave {score!r:.40} for {video!r}. "
                    "Make score_video return a finite float."
                )
            scores.append(float(score))
        return mean_breakdown(scores)[0]

    def from_statistics(self, totals: np.ndarray) -> float:
        """The main metric of a set of videos, from the sum [k] of their rows."""
        return _mean(totals)

    def breakdowns(self, predictions: Mapping[str, str]) -> dict[str, Breakdown]:
        """Every metric to report, by name. Override this to report more than the main one."""
        return {self.main_metric: (self.statistics(predictions), self.from_statistics)}

    def all_scores(self, predictions: Mapping[str, str], with_meteor: bool = True) -> Scores:
        parts = self.breakdowns(predictions)
        return {name: float(score(rows.sum(axis=0))) for name, (rows, score) in parts.items()}

    def main_score(self, predictions: Mapping[str, str]) -> float:
        return float(self.from_statistics(self.statistics(predictions).sum(axis=0)))

    @classmethod
    def describe(cls, config: Any) -> dict[str, str]:
        """What a run records about how its scores were computed."""
        return {"scorer": config.type}

    def same_test_as(self, other: "Scorer") -> bool:
        """Whether the two scorers' statistics can be compared row by row."""
        # The configs are compared by value, since loading a plug-in file again makes new classes.
        same_metric = self.config.model_dump() == other.config.model_dump()
        return same_metric and list(self.references.items()) == list(other.references.items())


def mean_breakdown(scores: Sequence[float] | np.ndarray) -> Breakdown:
    """For a metric that is the mean of the videos' scores: each row is a score and a count of one."""
    return np.stack([np.asarray(scores, float), np.ones(len(scores))], axis=1), _mean


def in_blocks(videos: int, description: str) -> Iterator[slice]:
    """Slices that cover the videos, with progress if there are several. They bound the memory in use."""
    blocks = [slice(start, start + VIDEOS_IN_BLOCK) for start in range(0, videos, VIDEOS_IN_BLOCK)]
    return track(blocks, description) if len(blocks) > 1 else iter(blocks)


def in_turn(videos: Sequence[str], description: str) -> Iterator[str]:
    return (video for block in in_blocks(len(videos), description) for video in videos[block])


def _mean(totals: np.ndarray) -> float:
    return float(totals[0] / totals[1])
