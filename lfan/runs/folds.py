"""Choosing how long to train and how to search by cross-validation, where clips are few."""

import hashlib
import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path

from pydantic import BaseModel
from torch import nn

from lfan.data.clips import Clip
from lfan.data.corpus import Corpus
from lfan.decoding.config import SearchConfig
from lfan.features.store.cache import CachedReader
from lfan.io.files import read_json_as, write_json
from lfan.metrics import SCORERS
from lfan.metrics.comparison import paired_test
from lfan.runs.evaluation import predict
from lfan.runs.experiment import Experiment
from lfan.runs.fitting import new_trainer
from lfan.runs.initial_model import initialise, random_model
from lfan.runs.run import Choice, Run
from lfan.runtime import processes
from lfan.runtime.devices import pick_device

PLAIN_BEAM = 4
CHANCE_OF_LUCK = 0.05  # the two-sided p-value below which a gain counts as a reason to leave the start

Trials = dict[str, dict[str, str]]  # captions by clip, for each "EPOCHS/SEARCH"

log = logging.getLogger(__name__)


class _Progress(BaseModel):
    digest: str  # of the settings and the data
    folds: list[Trials] = []


def pooled(corpus: Corpus) -> list[Clip]:
    return [*corpus.splits["train"], *corpus.splits["validation"]]


def each_fold(corpus: Corpus, count: int) -> Iterator[Corpus]:
    """Each pooled clip is validated on once. Clips of one recording stay together if there are enough."""
    clips = pooled(corpus)
    by_file = len({clip.file_id for clip in clips}) >= count
    units = [clip.file_id if by_file else clip.video_id for clip in clips]
    order = sorted(set(units), key=lambda unit: hashlib.sha256(unit.encode()).digest())
    fold_of = {unit: place % count for place, unit in enumerate(order)}
    for fold in range(min(count, len(order))):
        held_out = [clip for clip, unit in zip(clips, units, strict=True) if fold_of[unit] == fold]
        rest = [clip for clip, unit in zip(clips, units, strict=True) if fold_of[unit] != fold]
        yield divided(corpus, rest, held_out)


def divided(corpus: Corpus, train: Sequence[Clip], held_out: Sequence[Clip]) -> Corpus:
    """The corpus with other training and validation clips. Its entries follow them."""
    moved = {clip.video_id for split in ("train", "validation") for clip in corpus.splits[split]}
    entries = (
        [*(entry for entry in corpus.entries if entry.video_id not in moved), *train]
        if corpus.entries
        else []
    )
    splits = corpus.splits | {"train": list(train), "validation": list(held_out)}
    return replace(corpus, splits=splits, entries=entries)


def cross_validate(experiment: Experiment, corpus: Corpus, run: Run, root: Path) -> Choice:
    """Finished folds are kept in the run, and so is the choice once training has begun."""
    if run.state.exists() and (made := run.choice()):
        return made
    assert experiment.training.folds
    file, settings = run.path / "folds-progress.json", [experiment.plain(), corpus.training_digest]
    progress = _Progress(digest=hashlib.sha256(json.dumps(settings).encode()).hexdigest())
    if file.exists() and (earlier := read_json_as(file, _Progress)).digest == progress.digest:
        progress = earlier
    folds = list(each_fold(corpus, experiment.training.folds))
    for fold in folds[len(progress.folds) :]:
        log.info("Fold %d of %d.", len(progress.folds) + 1, len(folds))
        progress.folds.append(_try(experiment, fold, root))
        processes.on_main(lambda: write_json(file, progress.model_dump()))
    choice = _choose(progress.folds, experiment, pooled(corpus))
    processes.on_main(lambda: write_json(run.folds, choice.model_dump(mode="json")))
    return choice


def _searches(search: SearchConfig) -> list[SearchConfig]:
    """Reranking by a corpus helps only on footage and language that are like the corpus's."""
    plain = search.model_copy(update={"beam": PLAIN_BEAM, "samples": 0, "consensus": False})
    return [search, plain] if search.consensus else [search]


def _try(experiment: Experiment, fold: Corpus, root: Path) -> Trials:
    """Caption the held-out clips after 1, 2, 4 and so on epochs, and before any if there is a start."""
    model, config, trials = random_model(experiment, fold), experiment.training, Trials()
    initialise(model, experiment, fold, root)
    model.captioner.network.to(pick_device(experiment.device))
    reader = CachedReader(fold.reader, [clip.store_id for clip in pooled(fold)], config.cache_mib * 2**20)
    trainer = new_trainer(model, experiment, fold)
    trainer.batches.reader, trainer.fixed_epochs = reader, config.epochs

    def caption(network: nn.Module, epochs: int) -> float:
        captioner = replace(model.captioner, network=network)
        for number, search in enumerate(_searches(experiment.search)):
            if epochs.bit_count() <= 1 or epochs == config.epochs:
                tried = experiment.model_copy(update={"search": search})
                trials[f"{epochs}/{number}"] = predict(captioner, fold.splits["validation"], reader, tried)
        return 0.0

    if experiment.start_from:
        caption(model.captioner.network, 0)
    trainer.fit(lambda network: caption(network, len(trainer.history) + 1), checkpoint=lambda: None)
    return trials


def _best_trial(
    folds: Sequence[Trials], experiment: Experiment, clips: Sequence[Clip]
) -> tuple[str, dict[str, float]]:
    """And each one's score. The best of many is often only lucky, so it must clearly beat the start."""
    trials = {name: {k: it for fold in folds for k, it in fold[name].items()} for name in folds[0]}
    scorer = experiment.scorer([clip for clip in clips if clip.video_id in next(iter(trials.values()))])
    rows = {name: scorer.statistics(captions) for name, captions in trials.items()}
    scores = {name: scorer.from_statistics(each.sum(axis=0)) for name, each in rows.items()}
    best = max(scores, key=scores.__getitem__)
    if "0/0" in rows:
        gain = paired_test((rows["0/0"], scorer.from_statistics), (rows[best], scorer.from_statistics))
        best = best if gain.p < CHANCE_OF_LUCK else "0/0"
    return best, scores


def _choose(folds: Sequence[Trials], experiment: Experiment, clips: Sequence[Clip]) -> Choice:
    best, scores = _best_trial(folds, experiment, clips)
    # The winner's own captions would flatter it, so each fold gives those of the others' choice.
    captions: dict[str, str] = {}
    for fold in folds:
        captions |= fold[_best_trial([it for it in folds if it is not fold], experiment, clips)[0]]
    epochs, search = map(int, best.split("/"))
    curve = {int(name.split("/")[0]): score for name, score in scores.items() if name.endswith(f"/{search}")}
    listed = ", ".join(f"{score:.1f} after {count}" for count, score in curve.items())
    log.info(
        "%s by folds: %s epochs. It will train for %d.",
        SCORERS[experiment.scoring.type].main_metric,
        listed,
        epochs,
    )
    filled = list(accumulate(range(max(curve) + 1), lambda last, at: curve.get(at, last), initial=0.0))[1:]
    return Choice(epochs=epochs, search=_searches(experiment.search)[search], curve=filled, captions=captions)
