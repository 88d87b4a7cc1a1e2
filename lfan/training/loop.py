"""The training loop: an epoch's steps, its validation, a checkpoint, and again."""

import copy
import math
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NotRequired, TypedDict

import numpy as np
import torch
from torch import Tensor

from lfan.data.batches import Batch, Plan, TrainingBatches
from lfan.kinds import Network
from lfan.runtime import processes
from lfan.runtime.devices import sum_over_processes
from lfan.runtime.errors import LfanError, if_out_of_memory, some_of
from lfan.runtime.memory import reusing_memory
from lfan.runtime.progress import track
from lfan.runtime.signals import DeferredStop
from lfan.training.learner import Gradients, Learner
from lfan.training.loading import load_batches
from lfan.training.optimisation import Optimiser, blend_into, share_of_rate

STEPS_BETWEEN_CHECKS = 50  # reading a loss makes the host wait for the device
LESS_MEMORY = "Raise training.micro_batches, or lower training.videos_per_batch or training.cache_mib."


class Epoch(TypedDict):
    epoch: int  # from 1
    loss: float  # the weighted sum of the objectives
    validation_score: float  # the scorer's main metric
    seconds: float
    objectives: NotRequired[dict[str, float]]  # each one's mean, without its weight


@dataclass
class Partway:
    """How far an unfinished epoch has come."""

    losses: Tensor  # [finished steps, 1 + objectives]
    seconds: float
    generators: list[dict[str, Tensor]]  # the state of each process's random generator, by kind of device


class Trainer:
    """Randomness comes from the seed, the epoch's number and the saved generators, so resuming is exact."""

    def __init__(self, learner: Learner, batches: TrainingBatches, seed: int) -> None:
        self.learner, self.batches, self.seed, self.config = learner, batches, seed, learner.config
        self.device = next(learner.parameters()).device
        self.optimiser = Optimiser(learner.named_weights(), self.config)
        # What is validated and saved
        self.result = copy.deepcopy(learner) if self.config.average_weights else learner
        self.history: list[Epoch] = []
        self.partway: Partway | None = None
        self.fixed_epochs: int | None = None  # stop there and keep the last, whatever validation says

    def fit(self, validate: Callable[[Network], float], checkpoint: Callable[[], None]) -> None:
        """`checkpoint` is called after each epoch; within one, on a timer and before a signal stops it."""
        gradients = Gradients(self.learner)
        with DeferredStop() as stop, reusing_memory(self.device.type):
            while not self.is_done():
                started = time.monotonic() - (self.partway.seconds if self.partway else 0)
                with if_out_of_memory(LESS_MEMORY):
                    loss, *each = self._train_epoch(gradients, checkpoint, stop, started)
                for objective in self.learner.each_objective():
                    objective.after_epoch()
                self.history.append(
                    Epoch(
                        epoch=len(self.history) + 1,
                        loss=loss,
                        validation_score=validate(self.result.model),
                        seconds=time.monotonic() - started,
                        objectives=dict(zip(self.learner.objectives, each, strict=True)),
                    )
                )
                self.partway = None
                checkpoint()
                processes.wait()
                stop.deliver()

    def step(self, gradients: Gradients, parts: Sequence[Batch], step: int, steps_per_epoch: int) -> Tensor:
        """Learn from one batch. Returns its losses, [1 + objectives]."""
        for objective in self.learner.each_objective() if step == 0 else ():
            objective.check(parts[0])
        losses = gradients(parts)
        self.optimiser.step(share_of_rate(self.config, step, steps_per_epoch))
        if self.config.average_weights:
            blend_into(self.result, self.learner, self.config.average_weights if step else 0)
        return losses

    def best(self) -> Epoch:
        """On a tie, the later epoch: with a single validation video, all tie at zero."""
        if self.fixed_epochs or not any(each.trains_decoder for each in self.learner.each_objective()):
            return self.history[-1]
        return max(reversed(self.history), key=lambda epoch: epoch["validation_score"])

    def is_done(self) -> bool:
        if self.fixed_epochs:
            return len(self.history) >= self.fixed_epochs
        since_best = len(self.history) - self.best()["epoch"] if self.history else 0
        return len(self.history) >= self.config.epochs or since_best >= (self.config.patience or math.inf)

    def state_dict(self) -> dict[str, Any]:
        return {
            "weights": self.learner.weights(),
            "average": self.result.weights() if self.result is not self.learner else None,
            "moments": self.optimiser.state_dict(),
            "history": self.history,
            "partway": self.partway and vars(self.partway),
        }

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.learner.load_weights(state["weights"])
        if self.result is not self.learner:
            self.result.load_weights(state["average"])
        self.optimiser.load_state_dict(state["moments"])
        self.history, self.partway = state["history"], state["partway"] and Partway(**state["partway"])

    def _train_epoch(
        self, gradients: Gradients, checkpoint: Callable[[], None], stop: DeferredStop, started: float
    ) -> list[float]:
        """Returns the means of the loss and of each objective."""
        config, number = self.config, len(self.history) + 1
        chance = np.random.default_rng([self.seed, number])
        torch.manual_seed(int(chance.integers(2**63)) + processes.rank())  # each has its own dropout
        plan = self.batches.plan(config.videos_per_batch, config.captions_per_video, chance)
        # Earlier releases also trained on captions over the limit, so their epochs had more steps.
        first = min(len(self.partway.losses), len(plan)) if self.partway else 0
        batches = load_batches(self.batches, plan[first:], config, self.device)
        losses = torch.zeros(len(plan), 1 + len(self.learner.objectives), device=self.device)
        if self.partway:
            losses[:first] = self.partway.losses[:first] * processes.is_main()  # all processes' are summed
            _restore_generator(self.partway.generators, self.device)
        # An objective that samples waits for the device anyway, and cannot work with broken weights.
        interval = 1 if "self_critical" in self.learner.objectives else STEPS_BETWEEN_CHECKS
        saved = time.monotonic()
        self.learner.train()

        for index, parts in zip(track(range(first, len(plan)), f"Epoch {number}"), batches, strict=True):
            processes.wait()  # another process may have failed to read its batch
            step = (number - 1) * len(plan) + index
            losses[index] = self.step(gradients, parts, step, len(plan))
            if (index + 1) % interval == 0:
                self._finite_losses(losses, plan)
            if any(
                processes.gather(bool(stop.pending) or time.monotonic() - saved >= 60 * config.save_minutes)
            ):
                finished = self._checked(losses[: index + 1], plan)
                self.partway = Partway(finished, time.monotonic() - started, _generators(self.device))
                checkpoint()
                processes.wait()
                stop.deliver()
                saved = time.monotonic()
        return self._checked(losses, plan).double().mean(dim=0).tolist()

    def _checked(self, losses: Tensor, plan: Plan) -> Tensor:
        """The losses so far. The weights are checked too, since no loss shows what the last step did."""
        whole = self._finite_losses(losses, plan)
        if not all(weights.isfinite().all() for weights in self.learner.parameters()):
            raise self._not_finite("The weights are", len(losses) - 1, plan)
        return whole

    def _finite_losses(self, losses: Tensor, plan: Plan) -> Tensor:
        """Each step's losses over all processes."""
        whole = sum_over_processes(losses).to("cpu", copy=True)
        if len(broken := (~whole[:, 0].isfinite()).nonzero()):
            raise self._not_finite("The loss is", int(broken[0]), plan)
        return whole

    def _not_finite(self, subject: str, step: int, plan: Plan) -> LfanError:
        videos = [self.batches.lessons[clip].store_id for clip, _ in plan[step]]
        return LfanError(
            f"{subject} not finite at step {step + 1} of epoch {len(self.history) + 1}, on the videos "
            f"{some_of(videos)}. Earlier checkpoints are kept. Check the store with `lfan inspect`, "
            "or lower training.lr in a new run."
        )


def _generators(device: torch.device) -> list[dict[str, Tensor]]:
    module = torch if device.type == "cpu" else torch.get_device_module(device)
    return processes.gather({device.type: module.get_rng_state()})


def _restore_generator(generators: list[dict[str, Tensor]], device: torch.device) -> None:
    """With other processes or devices than before, the generator stays as the epoch seeded it."""
    if len(generators) == processes.count() and device.type in generators[0]:
        module = torch if device.type == "cpu" else torch.get_device_module(device)
        module.set_rng_state(generators[processes.rank()][device.type])
