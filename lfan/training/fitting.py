"""The training loop, joined to a run's folder: its checkpoints, its best model and its history."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from lfan.checkpoint.provenance import write_trained_on
from lfan.checkpoint.run_folder import Choice, Run
from lfan.checkpoint.terms import with_earlier_sources
from lfan.data.batches import TrainingBatches
from lfan.data.manifest import Dataset
from lfan.evaluation.scoring import predict
from lfan.features.store.cache import CachedReader
from lfan.io.files import write_json
from lfan.kinds import Network
from lfan.metrics.scoring import scorer_for
from lfan.runtime import processes
from lfan.runtime.devices import precision_on
from lfan.training.experiment import Experiment
from lfan.training.initial import Beginning, lesson_clips
from lfan.training.lessons import make_lessons
from lfan.training.loop import Epoch, Trainer
from lfan.training.optimisation import is_decayed
from lfan.training.trackers import tracking

SAMPLES_LOGGED = 3

log = logging.getLogger(__name__)


def fit(
    model: Beginning, experiment: Experiment, dataset: Dataset, run: Run, choice: Choice | None = None
) -> None:
    """Train until done, from the run's saved state if it has one. The run's model is the best epoch's.

    With a `choice`, the validation clips are among those trained on, so the history has the folds' scores.
    """
    config, clips, reader = experiment.training, dataset.splits["validation"], dataset.reader
    scorer, samples = scorer_for(experiment.scoring, clips), dict[str, str]()
    description = with_earlier_sources(model.checkpoint.description, run)

    def validate(network: Network) -> float:
        if choice:
            return choice.curve[len(trainer.history) + 1 if choice.epochs else 0]
        captions = predict(network, clips, reader, experiment.search, config.evaluation_batch)
        samples.update({clip.video_id: captions[clip.video_id] for clip in clips[:SAMPLES_LOGGED]})
        return processes.on_main(partial(scorer.main_score, captions))

    def publish(weights: Mapping[str, Tensor], history: list[Epoch], best: Epoch) -> None:
        """All this follows from the saved state, so after a kill it is simply done again."""
        if best is history[-1]:
            write_trained_on(run.model, dataset.trained_on)
            best_model = replace(model.checkpoint, description=description, weights=weights)
            best_model.write(run.model, getattr(torch, config.saved_dtype))
        write_json(run.history, history)

    if not model.learner or (choice and not choice.epochs):
        _keep_untrained(model, run, validate, publish)
        return
    trainer = new_trainer(model, experiment, dataset)
    trainer.fixed_epochs = choice.epochs if choice else None
    if run.state.exists():
        _resume(trainer, run)
        if processes.is_main() and not trainer.partway:
            publish(trainer.result.weights(), trainer.history, trainer.best())

    def checkpoint() -> None:
        if processes.is_main():
            for result in (run.metrics, run.cost):  # a finished run that goes on has them no longer
                result.unlink(missing_ok=True)
            run.save_state(trainer.state_dict())
            if not trainer.partway:
                publish(trainer.result.weights(), trainer.history, trainer.best())
                record(trainer.history[-1])
                _log_epoch(trainer, scorer.main_metric, samples)

    with tracking(config.trackers, run.path, experiment.plain()) as record:
        for epoch in trainer.history:
            record(epoch)
        if not trainer.is_done():
            reader = _cached_reader(experiment, dataset)
            trainer.batches.reader = None if experiment.caption_corpus.text_only else reader
            ran = {"training": precision_on(trainer.device, config.mixed_precision)}
            processes.on_main(lambda: run.note_precisions(ran))
            trainer.fit(validate, checkpoint)


def new_trainer(model: Beginning, experiment: Experiment, dataset: Dataset) -> Trainer:
    """Its batches have no reader yet."""
    assert model.learner
    lessons = make_lessons(lesson_clips(experiment, dataset), experiment.text, model.learner.task)
    batches = TrainingBatches(lessons, None, model.network.vocabulary.special_ids.pad)
    return Trainer(model.learner.to(model.network.device), batches, experiment.seed)


def _keep_untrained(
    model: Beginning,
    run: Run,
    validate: Callable[[Network], float],
    publish: Callable[[Mapping[str, Tensor], list[Epoch], Epoch], None],
) -> None:
    """For a model that has no decoder, or that training would not improve. Its history is one validation."""
    if run.state.exists():
        state = run.load_state()
    else:
        started, network = time.monotonic(), model.network
        epoch = Epoch(
            epoch=1, loss=0.0, validation_score=validate(network), seconds=time.monotonic() - started
        )
        state = {"weights": network.state_dict(), "history": [epoch]}
    if processes.is_main():
        run.save_state(state)
        publish(state["weights"], state["history"], state["history"][-1])


def _resume(trainer: Trainer, run: Run) -> None:
    decayed = {name: is_decayed(name, each) for name, each in trainer.learner.named_weights().items()}
    trainer.load_state_dict(run.load_state(decayed))
    finished, partway = len(trainer.history), trainer.partway
    place = f"step {len(partway.losses)} of epoch {finished + 1}" if partway else f"epoch {finished}"
    log.info("Resuming after %s.", place)


def _cached_reader(experiment: Experiment, dataset: Dataset) -> CachedReader:
    """Training clips come first, since an epoch may read each of them several times."""
    clips = [] if experiment.caption_corpus.text_only else dataset.splits["train"]
    ids = dict.fromkeys(
        clip.store_id for clip in [*clips, *processes.own_share(dataset.splits["validation"])]
    )
    reader = CachedReader(dataset.reader, ids, experiment.training.cache_mib * 2**20)
    if 0 < len(reader.held) < len(ids):
        log.info("training.cache_mib holds %d of %d videos in memory.", len(reader.held), len(ids))
    return reader


def _log_epoch(trainer: Trainer, metric: str, samples: Mapping[str, str]) -> None:
    epoch = trainer.history[-1]
    parts = [f"{name} {mean:.3f}" for name, mean in epoch["objectives"].items()]
    loss = f"{epoch['loss']:.3f}" + f" ({', '.join(parts)})" * (len(parts) > 1)
    is_best = trainer.best() is epoch and not trainer.fixed_epochs
    score = f"{metric} {epoch['validation_score']:.1f}" + " (best)" * is_best
    place = f"{epoch['epoch']} of {trainer.fixed_epochs or trainer.config.epochs}"
    log.info("Epoch %s: loss %s, validation %s, %.0f s", place, loss, score, epoch["seconds"])
    if any(each.trains_decoder for each in trainer.learner.each_objective()):
        for video_id, caption in samples.items():
            log.info("  %s: %s", video_id, caption)
