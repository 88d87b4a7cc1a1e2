"""The training loop: an epoch, its validation, a checkpoint, and again."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import cast

import numpy as np
import torch
from torch import Tensor

from lfan.data.batches import Batch, Plan
from lfan.inference.saved_model import SavedModel
from lfan.io.files import write_json
from lfan.models.captioning import CaptioningModel
from lfan.runtime import processes
from lfan.runtime.devices import sum_over_processes
from lfan.runtime.errors import LfanError, some_of
from lfan.store.cache import CachedReader
from lfan.training.corpus import Corpus
from lfan.training.evaluation import predict
from lfan.training.experiment import Experiment
from lfan.training.lessons import training_batches
from lfan.training.loading import load_batches
from lfan.training.optimisation import MovingAverage, build_optimizer, learning_rate
from lfan.training.run import Run
from lfan.training.step import BatchLoss, descend
from lfan.training.trackers import Record

STEPS_BETWEEN_CHECKS = 50  # reading a loss makes the host wait for the device

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Epoch:
    epoch: int  # from 1
    loss: float
    validation_score: float  # the scorer's main metric
    seconds: float


class Trainer:
    """Trains until done, from the run's saved state if it has one. The run's model is the best epoch's."""

    def __init__(self, experiment: Experiment, corpus: Corpus, model: SavedModel, run: Run) -> None:
        self.seed, self.config, self.search = experiment.seed, experiment.training, experiment.search
        self.objectives = experiment.objectives
        self.corpus, self.model, self.run = corpus, model, run
        self.network = model.network
        self.batches = training_batches(experiment, corpus, model)
        decay = self.config.average_weights
        self.average = MovingAverage(self.network, decay) if decay else None
        # The model that is validated and saved.
        self.result = (
            replace(model, network=cast(CaptioningModel, self.average.module)) if self.average else model
        )
        self.scorer = experiment.scorer(corpus.splits["validation"])
        self.optimizer = build_optimizer(self.network, self.config)
        self.history: list[Epoch] = []
        if run.state.exists():
            self._resume()

    def fit(self, record: Record) -> None:
        for epoch in self.history:
            record(asdict(epoch))
        if self._done():
            return
        reader = self._cached_reader()
        if self.batches.reader:
            self.batches.reader = reader
        batch_loss = BatchLoss(self.model, self.objectives, self.config)
        loss_of = batch_loss.across_processes() if self.network.decoder else None
        while not self._done():
            number, started = len(self.history) + 1, time.monotonic()
            loss = self._train_epoch(number, loss_of) if loss_of else 0.0
            clips, batch = self.corpus.splits["validation"], self.config.evaluation_batch
            captions = predict(self.result, clips, reader, self.search, batch)
            score = processes.on_main(partial(self.scorer.main_score, captions))
            self.history.append(Epoch(number, loss, score, time.monotonic() - started))
            if processes.is_main():
                self._save_state()
                self._publish()
            record(asdict(self.history[-1]))
            log.info(
                "Epoch %d of %d: loss %.3f, validation %s %.1f%s, %.0f s",
                *(number, self.config.epochs, loss, self.scorer.main_metric, score),
                *(" (best)" if self._best().epoch == number else "", self.history[-1].seconds),
            )

    def _cached_reader(self) -> CachedReader:
        """Training clips come first: an epoch may read them several times."""
        stems = [
            lesson.file_stem
            for lesson in self.batches.lessons
            if self.batches.reader and self.network.decoder
        ]
        stems += [clip.file_stem for clip in processes.own_share(self.corpus.splits["validation"])]
        reader = CachedReader(self.corpus.reader, stems, self.config.cache_mib * 2**20)
        if 0 < len(reader.held) < len(set(stems)):
            log.info("training.cache_mib holds %d of %d videos in memory.", len(reader.held), len(set(stems)))
        return reader

    def _train_epoch(self, number: int, loss_of: Callable[[Batch, bool], Tensor]) -> float:
        """Returns the mean loss. All chance comes from the seed and `number`, so resuming is exact."""
        chance, config = np.random.default_rng([self.seed, number]), self.config
        torch.manual_seed(int(chance.integers(2**63)) + processes.rank())  # each has its own dropout
        plan = self.batches.plan(config.videos_per_batch, config.captions_per_video, chance)
        batches = load_batches(self.batches, plan, config.workers, self.model.device, f"Epoch {number}")
        # Sampling waits for the device anyway, and cannot work with weights that are not finite.
        interval = 1 if self.objectives.self_critical else STEPS_BETWEEN_CHECKS
        losses = torch.zeros(len(plan), device=self.model.device)
        self.network.train()

        for index, batch in enumerate(batches):
            loss = loss_of(batch, (number, index) == (1, 0))
            losses[index] = loss.detach()
            rate = learning_rate(config, (number - 1) * len(plan) + index, len(plan))
            descend(loss, self.optimizer, rate, config.clip_value)
            if self.average:
                self.average.update_parameters(self.network)
            if (index + 1) % interval == 0:
                self._read_losses(losses, plan, number)

        mean = sum(self._read_losses(losses, plan, number)) / len(plan)
        # The last step's gradient can spoil the weights, and no later loss would show it.
        if not all(weights.isfinite().all() for weights in self.network.parameters()):
            raise self._not_finite("The weights are", len(plan) - 1, plan, number)
        return mean

    def _read_losses(self, losses: Tensor, plan: Plan, epoch: int) -> list[float]:
        """Each step's loss over all processes. It stops training at the first that is not finite."""
        whole = sum_over_processes(losses).cpu() / processes.count()
        if len(broken := (~whole.isfinite()).nonzero()):
            raise self._not_finite("The loss is", int(broken[0]), plan, epoch)
        return whole.tolist()

    def _not_finite(self, subject: str, step: int, plan: Plan, epoch: int) -> LfanError:
        stems = [self.batches.lessons[clip].file_stem for clip, _ in plan[step]]
        return LfanError(
            f"{subject} not finite at step {step + 1} of epoch {epoch}, on the videos {some_of(stems)}. "
            "Earlier checkpoints are kept. Check the store with `lfan inspect`, "
            "or lower training.lr in a new run."
        )

    def _best(self) -> Epoch:
        """On a tie, the later epoch: with a single validation video, all tie at zero."""
        if not self.objectives.trains_decoder:
            return self.history[-1]  # the decoder isn't being trained, so its captions say nothing
        return max(reversed(self.history), key=lambda epoch: epoch.validation_score)

    def _done(self) -> bool:
        if not self.history:
            return False
        if not self.network.decoder:
            return True
        since_best = len(self.history) - self._best().epoch
        return len(self.history) >= self.config.epochs or since_best >= (self.config.patience or math.inf)

    def _save_state(self) -> None:
        self.run.save_state(
            {
                "weights": self.network.state_dict(),
                "average": self.average.state_dict() if self.average else None,
                "optimizer": self.optimizer.state_dict(),
                "history": [asdict(epoch) for epoch in self.history],
            }
        )

    def _publish(self) -> None:
        """Everything here follows from the saved state, so after a kill it is simply done again."""
        if self._best().epoch == len(self.history):
            self.result.save(self.run.model, getattr(torch, self.config.saved_dtype))
        write_json(self.run.history, [asdict(epoch) for epoch in self.history])

    def _resume(self) -> None:
        state = self.run.load_state()
        self.network.load_state_dict(state["weights"])
        if self.average:
            self.average.load_state_dict(state["average"])
        self.optimizer.load_state_dict(state["optimizer"])
        self.history = [Epoch(**epoch) for epoch in state["history"]]
        if processes.is_main():
            self._publish()
        log.info("Resuming after epoch %d.", len(self.history))
