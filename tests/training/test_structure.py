"""The graph stages learn what no mean over frames can know."""

from pathlib import Path

import lfan
from lfan.data.drawn import relations
from lfan.data.drawn.scene import colours_for

EXPERIMENT = Path(__file__).parents[2] / "experiments/drawn/relations.yaml"


def test_lfan_learns_who_follows_passes_or_hits_whom(tmp_path, monkeypatch):
    """To be learnt in seconds, the task has no bystanders, and its new clips have familiar captions."""
    monkeypatch.setattr(relations, "BYSTANDERS", 0)
    monkeypatch.setattr(
        relations, "colours_for", lambda _, *rest, **more: colours_for("train", *rest, **more)
    )
    small = ["data.drawn={train: 1200, validation: 40, test: 150}", f"data.store={tmp_path / 'store'}"]
    small += ["recipe.frames=4", "recipe.streams.motion=null", "model.encoder.max_regions=2"]
    small += ["training={epochs: 10, videos_per_batch: 24}", "device=cpu"]
    result = lfan.train(EXPERIMENT, small, out=tmp_path / "run")
    # Without the order of the frames, the roles in following and hitting are a coin's toss: at best 67.
    assert result.test.scores["Exact"] > 75
