"""A run's scores against those of its baselines."""

from typing import NamedTuple

from lfan.metrics.scorer import Scores
from lfan.runs.run import Run

MEANINGS = {
    "constant": "gives every clip the same caption",
    "nearest": "takes the caption that the most similar training clips agree on",
    "start": "is the model that training started from",
}


class Baselines(NamedTuple):
    rows: dict[str, Scores]  # by name
    legend: str
    verdict: str


def against_baselines(run: Run, split: str, metric: str, interval: tuple[float, float] | None) -> Baselines:
    """`interval` is that of the model's own score."""
    own = run.scores()[split][metric]
    rows = {name: scores[split] for name, scores in run.baselines().items()}
    beaten, close, unbeaten = list[str](), list[str](), list[str]()
    for name, scores in rows.items():
        if (theirs := scores.get(metric)) is not None:
            outcome = unbeaten if theirs >= own else close if interval and theirs >= interval[0] else beaten
            outcome.append(f"“{name}” ({theirs:.1f})")
    outcomes = {"beats {}": beaten, "is ahead of {}, but within noise": close, "does not beat {}": unbeaten}
    clauses = [text.format(" and ".join(names)) for text, names in outcomes.items() if names]
    verdict = f"With a {split} {metric} of {own:.1f}, the model {'. It '.join(clauses)}." if clauses else ""
    if split == "test":  # training's own test is paired, and goes by the folds if test clips are few
        verdict = run.header().get("verdict") or verdict
    legend = " ".join(f"“{name}” {MEANINGS[name]}." for name in rows if name in MEANINGS)
    return Baselines(rows, legend, verdict)
