"""Choosing how long to train and how to search by cross-validation, where clips are few."""

import hashlib
import json
import logging
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path

from pydantic import BaseModel

from lfan.checkpoint.run_folder import Choice, Run
from lfan.config.schema import PartConfig
from lfan.data.clips import Clip
from lfan.data.manifest import Dataset
from lfan.decoding.config import SearchConfig
from lfan.evaluation.scoring import predict
from lfan.features.store.cache import CachedReader
from lfan.io.files import read_json_as, write_json
from lfan.kinds import Network
from lfan.metrics import SCORERS
from lfan.metrics.scoring import scorer_for
from lfan.metrics.verdict import paired_test
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.training.experiment import Experiment
from lfan.training.fitting import new_trainer
from lfan.training.initial import initialise, random_model

PLAIN_BEAM = 4

Trials = dict[str, dict[str, str]]  # captions by clip, for each "EPOCHS/SEARCH"

log = logging.getLogger(__name__)


class _Progress(BaseModel):
    digest: str  # of the settings and the data
    folds: list[Trials] = []


def cross_validate(experiment: Experiment, dataset: Dataset, run: Run, root: Path) -> Choice:
    """Finished folds are kept in the run, and so is the choice once training has begun."""
    if run.state.exists() and (made := run.choice()):
        return made
    assert experiment.training.folds
    file, settings = run.path / "folds-progress.json", [experiment.plain(), dataset.training_digest]
    progress = _Progress(digest=hashlib.sha256(json.dumps(settings).encode()).hexdigest())
    if file.exists() and (earlier := read_json_as(file, _Progress)).digest == progress.digest:
        progress = earlier
    folds = list(dataset.folds(experiment.training.folds))
    for fold in folds[len(progress.folds) :]:
        log.info("Fold %d of %d.", len(progress.folds) + 1, len(folds))
        progress.folds.append(_try(experiment, fold, root))
        processes.on_main(lambda: write_json(file, progress.model_dump()))
    choice = _choose(progress.folds, experiment.scoring, experiment.search, dataset.pooled())
    processes.on_main(lambda: write_json(run.folds, choice.model_dump(mode="json")))
    return choice


def _searches(search: SearchConfig) -> list[SearchConfig]:
    """Reranking by a corpus helps only on footage and language that are like the corpus's."""
    plain = search.model_copy(update={"beam": PLAIN_BEAM, "samples": 0, "consensus": False})
    return [search, plain] if search.consensus else [search]


def _try(experiment: Experiment, fold: Dataset, root: Path) -> Trials:
    """Caption the held-out clips after 1, 2, 4 and so on epochs, and before any if there is a start."""
    model, config, trials = random_model(experiment, fold), experiment.training, Trials()
    initialise(model, experiment, fold, root)
    model.network.to(pick_device(experiment.device))
    reader = CachedReader(fold.reader, [clip.store_id for clip in fold.pooled()], config.cache_mib * 2**20)
    trainer = new_trainer(model, experiment, fold)
    trainer.batches.reader, trainer.fixed_epochs = reader, config.epochs

    def caption(network: Network, epochs: int) -> float:
        for number, search in enumerate(_searches(experiment.search)):
            if epochs.bit_count() <= 1 or epochs == config.epochs:
                said = predict(network, fold.splits["validation"], reader, search, config.evaluation_batch)
                trials[f"{epochs}/{number}"] = said
        return 0.0

    if experiment.start_from:
        caption(model.network, 0)
    trainer.fit(lambda network: caption(network, len(trainer.history) + 1), checkpoint=lambda: None)
    return trials


def _best_trial(
    folds: Sequence[Trials], scoring: PartConfig, clips: Sequence[Clip]
) -> tuple[str, dict[str, float]]:
    """And each one's score. The best of many is often only lucky, so it must clearly beat the start."""
    trials = {name: {k: it for fold in folds for k, it in fold[name].items()} for name in folds[0]}
    scorer = scorer_for(scoring, [clip for clip in clips if clip.video_id in next(iter(trials.values()))])
    rows = {name: scorer.statistics(captions) for name, captions in trials.items()}
    scores = {name: scorer.from_statistics(each.sum(axis=0)) for name, each in rows.items()}
    best = max(scores, key=scores.__getitem__)
    if "0/0" in rows and not paired_test(rows["0/0"], rows[best], scorer.from_statistics).beyond_noise:
        best = "0/0"
    return best, scores


def _choose(
    folds: Sequence[Trials], scoring: PartConfig, given: SearchConfig, clips: Sequence[Clip]
) -> Choice:
    best, scores = _best_trial(folds, scoring, clips)
    # The winner's own captions would flatter it, so each fold gives those of the others' choice.
    captions: dict[str, str] = {}
    for fold in folds:
        captions |= fold[_best_trial([it for it in folds if it is not fold], scoring, clips)[0]]
    epochs, search = map(int, best.split("/"))
    curve = {int(name.split("/")[0]): score for name, score in scores.items() if name.endswith(f"/{search}")}
    listed = ", ".join(f"{score:.1f} after {count}" for count, score in curve.items())
    log.info(
        "%s by folds: %s epochs. It will train for %d.", SCORERS[scoring.type].main_metric, listed, epochs
    )
    filled = list(accumulate(range(max(curve) + 1), lambda last, at: curve.get(at, last), initial=0.0))[1:]
    return Choice(epochs=epochs, search=_searches(given)[search], curve=filled, captions=captions)
