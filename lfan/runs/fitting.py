"""The training loop, joined to a run's folder: its checkpoints, its best model and its history."""

import logging
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn

from lfan.data.batches import TrainingBatches
from lfan.data.corpus import Corpus
from lfan.features.store.cache import CachedReader
from lfan.io.files import write_json
from lfan.runs.evaluation import predict
from lfan.runs.experiment import Experiment
from lfan.runs.initial_model import NewModel, lesson_clips
from lfan.runs.migrations import current_state
from lfan.runs.run import Choice, Run
from lfan.runtime import processes
from lfan.training.lessons import make_lessons
from lfan.training.loop import Epoch, Trainer
from lfan.training.trackers import tracking

SAMPLES_LOGGED = 3

log = logging.getLogger(__name__)


def fit(
    model: NewModel, experiment: Experiment, corpus: Corpus, run: Run, choice: Choice | None = None
) -> None:
    """Train until done, from the run's saved state if it has one. The run's model is the best epoch's.

    With a `choice`, the validation clips are among those trained on, so the history has the folds' scores.
    """
    config, clips, reader = experiment.training, corpus.splits["validation"], corpus.reader
    scorer, samples = experiment.scorer(clips), dict[str, str]()

    def validate(network: nn.Module) -> float:
        if choice:
            return choice.curve[len(trainer.history) + 1 if choice.epochs else 0]
        captions = predict(replace(model.captioner, network=network), clips, reader, experiment)
        samples.update({clip.video_id: captions[clip.video_id] for clip in clips[:SAMPLES_LOGGED]})
        return processes.on_main(partial(scorer.main_score, captions))

    def publish(weights: Mapping[str, Tensor], history: list[Epoch], best: Epoch) -> None:
        """All this follows from the saved state, so after a kill it is simply done again."""
        if best is history[-1]:
            replace(model.saved, weights=weights).write(run.model, getattr(torch, config.saved_dtype))
        write_json(run.history, history)

    if not model.learner or (choice and not choice.epochs):
        _keep_untrained(model, run, validate, publish)
        return
    trainer = new_trainer(model, experiment, corpus)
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
            reader = _cached_reader(experiment, corpus)
            trainer.batches.reader = None if experiment.caption_corpus.text_only else reader
            trainer.fit(validate, checkpoint)


def new_trainer(model: NewModel, experiment: Experiment, corpus: Corpus) -> Trainer:
    """Its batches have no reader yet."""
    assert model.learner
    lessons = make_lessons(lesson_clips(experiment, corpus), experiment.text, model.learner.task)
    batches = TrainingBatches(lessons, None, model.saved.vocabulary.special_ids.pad)
    return Trainer(model.learner.to(model.captioner.device), batches, experiment.seed)


def _keep_untrained(
    model: NewModel,
    run: Run,
    validate: Callable[[nn.Module], float],
    publish: Callable[[Mapping[str, Tensor], list[Epoch], Epoch], None],
) -> None:
    """For a model that only retrieves, or that training would not improve. Its history is one validation."""
    if run.state.exists():
        state = run.load_state()
    else:
        started, network = time.monotonic(), model.captioner.network
        epoch = Epoch(
            epoch=1, loss=0.0, validation_score=validate(network), seconds=time.monotonic() - started
        )
        state = {"weights": network.state_dict(), "history": [epoch]}
    if processes.is_main():
        run.save_state(state)
        publish(state["weights"], state["history"], state["history"][-1])


def _resume(trainer: Trainer, run: Run) -> None:
    trainer.load_state_dict(current_state(run.load_state(), trainer.learner.named_weights()))
    finished, partway = len(trainer.history), trainer.partway
    place = f"step {len(partway.losses)} of epoch {finished + 1}" if partway else f"epoch {finished}"
    log.info("Resuming after %s.", place)


def _cached_reader(experiment: Experiment, corpus: Corpus) -> CachedReader:
    """Training clips come first, since an epoch may read each of them several times."""
    clips = [] if experiment.caption_corpus.text_only else corpus.splits["train"]
    ids = dict.fromkeys(clip.store_id for clip in [*clips, *processes.own_share(corpus.splits["validation"])])
    reader = CachedReader(corpus.reader, ids, experiment.training.cache_mib * 2**20)
    if 0 < len(reader.held) < len(ids):
        log.info("training.cache_mib holds %d of %d videos in memory.", len(reader.held), len(ids))
    return reader


def _log_epoch(trainer: Trainer, metric: str, samples: Mapping[str, str]) -> None:
    epoch = trainer.history[-1]
    parts = [f"{name} {mean:.3f}" for name, mean in epoch["objectives"].items()]
    log.info(
        "Epoch %d of %d: loss %.3f%s, validation %s %.1f%s, %.0f s",
        *(
            epoch["epoch"],
            trainer.fixed_epochs or trainer.config.epochs,
            epoch["loss"],
            f" ({', '.join(parts)})" * (len(parts) > 1),
        ),
        *(
            metric,
            epoch["validation_score"],
            " (best)" * (trainer.best() is epoch and not trainer.fixed_epochs),
            epoch["seconds"],
        ),
    )
    if any(each.trains_decoder for each in trainer.learner.each_objective()):
        for video_id, caption in samples.items():
            log.info("  %s: %s", video_id, caption)
