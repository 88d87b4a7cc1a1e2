"""What a run was trained on, so that no held-out clip counts as unseen when it is not."""

import logging
from collections.abc import Collection
from pathlib import Path

from pydantic import BaseModel

from lfan.data.corpus import CorpusPlan
from lfan.data.leaks import Identity, find_leaks, identify, names_of
from lfan.data.supply import MISSING
from lfan.features.store.folder import Store, StoreReader
from lfan.io.files import read_json_as, write_json
from lfan.runs.experiment import Experiment
from lfan.runs.run import HEADER, Run
from lfan.runs.saved_model import MODEL_FOLDER, SavedModel
from lfan.runtime.errors import LfanError, some_of

log = logging.getLogger(__name__)


class Provenance(BaseModel):
    """A run's `videos.json`."""

    fingerprints: dict[str, str] = {}  # of every split's clips, by store id
    trained_on: list[Identity] = []  # with the caption corpus, and all that the run's start was trained on

    @classmethod
    def of_plan(cls, experiment: Experiment, plan: CorpusPlan, run: Run | None) -> "Provenance":
        reads_pairs = not experiment.caption_corpus.text_only or experiment.model.concepts
        trained_on = [*plan.identities["train"]] if reads_pairs else []
        trained_on += [identify(entry, plan.id_map) for entry in plan.entries]
        if run and run.state.exists() and run.videos.exists():  # its start may be gone by now
            trained_on = cls.of_run(run).trained_on
        elif experiment.start_from and (start := Path(experiment.start_from.run)).exists():
            earlier = Run(start.parent if start.name == MODEL_FOLDER else start)
            # A lone model knows its clips by name alone, and those it is adapted to may well share names.
            if earlier.splits.exists() or not experiment.start_from.adapt:
                trained_on += (inherited := cls.of_run(earlier, start).trained_on)
                _refuse_known_folds(experiment, plan, inherited)
        distinct = {each.model_dump_json(): each for each in trained_on}
        found = {clip.video_id for clips in plan.splits.values() for clip in clips}
        skipped = (clip for clips in plan.annotated.values() for clip in clips if clip.video_id not in found)
        missing = {name: MISSING for clip in skipped for name in names_of(clip, plan.id_map)}
        return cls(fingerprints=missing | plan.supply.fingerprints, trained_on=list(distinct.values()))

    @classmethod
    def of_run(cls, run: Run, model: Path | None = None) -> "Provenance":
        """Format version 1 kept only ids, though its store may know more. A lone `model` has its corpus's."""
        if run.videos.exists():
            return read_json_as(run.videos, cls)
        ids, fingerprints = [], {}
        if (run.path / HEADER).exists() and run.splits.exists():
            experiment = run.experiment()
            ids = [] if experiment.caption_corpus.text_only else run.membership().get("train", [])
            store = Store(Path(experiment.data.store) if experiment.data.store else run.path / "features")
            if experiment.recipe and not (experiment.data.drawn or experiment.data.features):
                fingerprints = StoreReader(store, experiment.recipe.streams).fingerprints()
        bank = SavedModel.read(model or run.path).bank
        if model and not run.splits.exists():
            log.warning("%s is a model without its run, so leaks from its training can't be checked.", model)
        trained_on = [
            # With the content known, the name is not needed, and another data set may have it too.
            Identity(
                names=[name], content=fingerprints.get(name), captions="" if name in fingerprints else None
            )
            for name in dict.fromkeys([*ids, *(bank.entries if bank else ())])
        ]
        return cls(fingerprints=fingerprints, trained_on=trained_on)

    def with_validation(self, plan: CorpusPlan) -> "Provenance":
        """After cross-validation, a model is trained on the validation clips too."""
        return self.model_copy(
            update={
                "trained_on": [
                    *self.trained_on,
                    *(each for each in plan.identities["validation"] if each not in self.trained_on),
                ]
            }
        )

    def save(self, run: Run) -> None:
        write_json(run.videos, self.model_dump())

    def mark_leaks(self, plan: CorpusPlan, trained: Collection[str] = ("train",)) -> str | None:
        """Have the plan count its leaked clips beside their scores. Returns a sentence, if there are any."""
        held_out = [
            each for split, of_split in plan.identities.items() if split not in trained for each in of_split
        ]
        if not (leaks := find_leaks(held_out, self.trained_on)):
            return None
        plan.leaked = set(leaks)
        pairs = [name if name == other else f"{name} (as {other})" for name, other in leaks.items()]
        return f"{len(leaks)} held-out videos were trained on, so this is no fair test: {some_of(pairs)}."

    def refuse_leaks(self, plan: CorpusPlan, experiment: Experiment) -> None:
        trained = ("train", "validation") if experiment.training.folds else ("train",)
        if (leaks := self.mark_leaks(plan, trained)) and not experiment.data.allow_leaks:
            start = f", here or in {experiment.start_from.run}" if experiment.start_from else ""
            raise LfanError(
                f"{leaks} Take them out of one side{start}. To go on, with their count beside the scores, "
                "set data.allow_leaks=true."
            )


def _refuse_known_folds(experiment: Experiment, plan: CorpusPlan, inherited: list[Identity]) -> None:
    """Folds hold out the training clips too, so the start must not have learnt those either."""
    if not experiment.training.folds or experiment.data.allow_leaks:
        return
    if known := find_leaks([*plan.identities["train"], *plan.identities["validation"]], inherited):
        raise LfanError(
            f"The model to start from has already learnt {some_of(known)}, so validating on them would be no "
            "fair test. Start from the model that it started from, with all the clips, or give only new ones."
        )
