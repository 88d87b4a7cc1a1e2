"""A paper's scores, which are quoted only beside runs on the data set that they are of."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from pydantic import StringConstraints

from lfan.config.loading import load_yaml, locate
from lfan.config.schema import Config
from lfan.data.config import DataConfig
from lfan.sweeps.table import Quoted

# It goes into the titles of columns, which are not escaped.
DatasetName = Annotated[str, StringConstraints(pattern=r"^[\p{L}\p{N} .-]+$")]
OTHER_SPLIT = " This sweep ran on another split, so its scores cannot be compared with them."


class PaperConfig(Config):
    """What one paper reports on one data set."""

    base: str  # its `data.annotations` tell the data set; relative to the sweep file, or packaged
    source: str  # completes "quoted from ..."
    scores: dict[str, dict[str, float]]  # by variant, then by metric


def quote(
    papers: Mapping[str, PaperConfig], data: Mapping[str, DataConfig], folder: Path
) -> dict[str, Quoted]:
    """By variant, given each one's `data`. Ids could not tell: a subset has those of its data set."""
    quoted = {}
    for dataset, paper in papers.items():
        base = locate(paper.base, folder)
        official = DataConfig.parse(load_yaml(base).get("data"), base)
        note = f"The paper's scores are for {dataset}'s test split, and were not measured here. They are "
        note += f"quoted from {paper.source}."
        for variant, scores in paper.scores.items():
            if official.annotations and (own := data[variant]).annotations == official.annotations:
                is_official = (own.splits, own.joined) == (official.splits, official.joined)
                quoted[variant] = Quoted(dataset, scores, note if is_official else note + OTHER_SPLIT)
    return quoted
