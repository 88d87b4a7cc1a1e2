"""A finished run's data, or other data in its place, for the commands that only read the run."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveInt

from lfan.checkpoint.model_folder import read_description
from lfan.checkpoint.provenance import recorded_manifest
from lfan.checkpoint.run_folder import Run
from lfan.config.loading import origin_of, with_overrides
from lfan.config.paths import data_root
from lfan.config.plugins import load_plugin
from lfan.config.schema import Config
from lfan.data.config import DataConfig
from lfan.data.manifest import Dataset
from lfan.data.plan import DataPlan, Recorded
from lfan.data.splits import read_clips
from lfan.evaluation.scoring import ScoringSection
from lfan.runtime.errors import LfanError

SECTIONS = ("device", "plugins", "data", "scoring", "training.evaluation_batch")


class _Training(Config):
    evaluation_batch: PositiveInt = 128


class Setup(Config):
    """The sections of an experiment that may change after training. The rest is in the model folder."""

    device: str = "auto"
    plugins: tuple[str, ...] = ()
    data: DataConfig
    scoring: ScoringSection
    training: _Training = _Training()

    @classmethod
    def of(
        cls,
        values: dict[str, Any],
        overrides: Sequence[str],
        origin: str | Path,
        sections: Sequence[str] = SECTIONS,
    ) -> Self:
        """Only the `plugins` that the overrides name are run."""
        for key in (each.partition("=")[0] for each in overrides if not sets(each, sections)):
            raise LfanError(f"{key} was fixed by training. This command can change: {', '.join(sections)}.")
        values = with_overrides({key: values[key] for key in ("data", "scoring") if key in values}, overrides)
        for file in values.get("plugins") or ():
            load_plugin(file)
        return cls.parse(values, origin_of(origin, overrides))

    @classmethod
    def of_run(cls, run: Run, overrides: Sequence[str] = (), sections: Sequence[str] = SECTIONS) -> Self:
        return cls.of(run.settings(), overrides, run.config, sections)


def sets(override: str, sections: Sequence[str]) -> bool:
    return any(f"{override.partition('=')[0]}.".startswith(f"{section}.") for section in sections)


def open_dataset(run: Run, data: DataConfig, splits: Sequence[str], device: str = "auto") -> Dataset:
    """The clips of `data` as it is now. Features that the run's store lacks are temporary."""
    description, recorded = read_description(run.path), recorded_manifest(run)
    then, old_root = DataConfig.parse(run.settings().get("data"), run.config), run.header()["data_root"]
    root = data_root(default=old_root)
    split_of = {video_id: split for split, ids in run.membership().items() for video_id in ids}
    keep_store = data.store in (None, then.store)

    def planned(data: DataConfig, splits_by_id: dict[str, str], fingerprints: dict[str, str]) -> DataPlan:
        noted = Recorded(splits_by_id, fingerprints, keep_store)
        return DataPlan(data, description.recipe, root, run.path, splits, noted)

    # The run's own data keeps its splits. Other data has those of its annotations, or is one new split.
    plan, is_moved = None, str(root) != old_root
    same_place = (data.videos, data.features, is_moved) == (then.videos, then.features, False)
    same_lists = bool(data.splits) and data.splits == then.splits
    if data.drawn or (data.annotations == then.annotations and not is_moved):
        plan = planned(data, split_of, recorded.fingerprints)
    elif (ids := {clip.video_id for clip in read_clips(data, root)}) == split_of.keys() or (
        same_lists and (same_place or ids > split_of.keys())
    ):
        plan, known = planned(data, split_of, recorded.fingerprints), recorded.fingerprints.items()
        if not same_place and known and known.isdisjoint(plan.supply.fingerprints.items()):
            plan = None  # other footage under the same ids
    plan = plan or planned(data.model_copy(update={"splits": None}) if same_lists else data, {}, {})

    plan.note_leaks(recorded.trained_on, held_out={*splits} - {"train"})
    dataset = plan.extract(device)
    description.require_same_weights(dataset.weights)
    return dataset
