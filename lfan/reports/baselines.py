"""A run's scores beside those of its baselines."""

from typing import NamedTuple

from lfan.checkpoint.run_folder import Run
from lfan.metrics.scorer import Scores

MEANINGS = {
    "constant": "gives every clip the same caption",
    "nearest": "takes the caption that the most similar training clips agree on",
    "start": "is the model that training started from",
}


class Baselines(NamedTuple):
    rows: dict[str, Scores]  # by name
    legend: str
    verdict: str  # training's own, which names the clips that it was reached on


def against_baselines(run: Run, split: str) -> Baselines:
    rows = {name: scores[split] for name, scores in run.baselines().items()}
    legend = " ".join(f"“{name}” {MEANINGS[name]}." for name in rows if name in MEANINGS)
    return Baselines(rows, legend, run.header().get("verdict") or "")
