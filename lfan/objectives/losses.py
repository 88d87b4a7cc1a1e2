"""An experiment's `objectives` section, and the weighted sum that it describes."""

import logging
from typing import Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt, model_validator
from torch import Tensor
from torch.nn import functional as F

from lfan.config.schema import Config, Probability
from lfan.data.batches import Batch
from lfan.decoding.search import sample, surprise_of_samples
from lfan.inference.saved_model import SavedModel
from lfan.metrics.cider import Cider
from lfan.objectives.signcl import Variant, anchor_frames, anchors_and_negatives, signcl_loss
from lfan.runtime import processes
from lfan.runtime.devices import sum_over_processes
from lfan.structures import Encoded
from lfan.text.vocabulary import PAD

FEW_ANCHORS_WITH_NEGATIVES = 0.5

log = logging.getLogger(__name__)


class Objective(Config):
    weight: PositiveFloat = 1.0

    def loss(self, model: SavedModel, encoded: Encoded, batch: Batch) -> Tensor:
        raise NotImplementedError


def _as_share(mean: Tensor, terms: Tensor) -> Tensor:
    """Weigh this process's `mean`, so that the average over processes is the whole batch's mean.

    `terms` [...] is True for each thing that `mean` was taken over.
    """
    if processes.count() == 1:
        return mean
    return mean * (processes.count() * terms.sum() / sum_over_processes(terms.sum()).clamp(min=1))


class CrossEntropy(Objective):
    label_smoothing: Probability = 0.0

    def loss(self, model: SavedModel, encoded: Encoded, batch: Batch) -> Tensor:
        logits = model.network.token_logits(encoded, batch.targets, batch.places)
        mean = F.cross_entropy(logits, batch.targets.take(batch.places), label_smoothing=self.label_smoothing)
        return _as_share(mean, batch.targets != PAD)


class SelfCritical(Objective):
    """REINFORCE on CIDEr-D. Each sample's baseline is the mean reward of the video's other samples."""

    samples: int = Field(default=5, ge=2)

    def loss(self, model: SavedModel, encoded: Encoded, batch: Batch) -> Tensor:
        assert model.network.decoder
        config = model.description.search.model_copy(update={"temperature": 1.0, "no_repeat": None})
        draws = torch.rand(config.max_tokens + 1, len(batch.targets), self.samples, device=model.device)
        tokens = sample(model.network.decoder, encoded, config, draws).tokens
        rewards = self.rewards(model, tokens, batch)
        advantages = (rewards - rewards.mean(dim=1, keepdim=True)) * self.samples / (self.samples - 1)
        surprise = surprise_of_samples(
            model.network.token_logits(encoded, tokens), tokens, config, model.network.decoder.special_ids
        )
        real = tokens != PAD
        return _as_share((advantages[..., None].expand_as(tokens)[real] * surprise).mean(), real)

    @staticmethod
    def rewards(model: SavedModel, tokens: Tensor, batch: Batch) -> Tensor:
        """[B, C] for `tokens` [B, C, L]. END counts as a word, or sentences learn to stop on "with a"."""
        videos, samples, _ = tokens.shape
        sentences = [[token for token in row if token != PAD] for row in tokens.flatten(0, 1).tolist()]
        scores = Cider(batch.references, model.rarity).scores(sentences, np.arange(videos).repeat(samples))
        return torch.from_numpy(scores).float().view(videos, samples).to(tokens.device)


class SignCL(Objective):
    weight: PositiveFloat = 0.01
    variant: Variant = "paper"
    gap: PositiveInt | None = None  # frames; None is the variant's own formula
    threshold: PositiveFloat | None = None  # None is the variant's own: 64 or 32
    negatives: PositiveInt = 4

    def loss(self, model: SavedModel, encoded: Encoded, batch: Batch) -> Tensor:
        settings = self.model_dump(exclude={"weight"})
        mean = signcl_loss(encoded.frames.values, encoded.frames.mask, batch.text_lengths(), **settings)
        return _as_share(mean, anchor_frames(encoded.frames.mask, self.variant))

    def warn_of_few_negatives(self, encoded: Encoded, batch: Batch) -> None:
        anchors, allowed = anchors_and_negatives(
            encoded.frames.mask, batch.text_lengths(), self.variant, self.gap
        )
        if (share := allowed.any(dim=-1).sum() / anchors.sum().clamp(min=1)) < FEW_ANCHORS_WITH_NEGATIVES:
            log.warning(
                "Only %.0f%% of SignCL's anchors have a negative, so it will mostly pull frames together. "
                "Use more frames, or lower objectives.signcl.gap.",
                100 * share.item(),
            )


class GlossCtc(Objective):
    """Trains the gloss head, from which `lfan density` gets its alignments."""

    def loss(self, model: SavedModel, encoded: Encoded, batch: Batch) -> Tensor:
        assert model.network.gloss_head is not None
        log_probabilities = model.network.gloss_head(encoded.frames).transpose(0, 1)
        lengths = encoded.frames.mask.sum(dim=1), (batch.glosses != PAD).sum(dim=1)
        # A clip with more glosses than frames has no alignment, and is left out.
        mean = F.ctc_loss(log_probabilities, batch.glosses, *lengths, blank=PAD, zero_infinity=True)
        return _as_share(mean, torch.ones_like(batch.entries, dtype=torch.bool))  # a term for each video


class ObjectivesConfig(Config):
    cross_entropy: CrossEntropy | None = CrossEntropy()
    self_critical: SelfCritical | None = None
    signcl: SignCL | None = None
    gloss_ctc: GlossCtc | None = None

    @model_validator(mode="after")
    def _at_least_one(self) -> Self:
        if all(objective is None for _, objective in self):
            raise ValueError("every objective is null; keep at least one")
        return self

    @property
    def trains_decoder(self) -> bool:
        return bool(self.cross_entropy or self.self_critical)

    def total(self, model: SavedModel, encoded: Encoded, batch: Batch) -> Tensor:
        active = [objective for _, objective in self if objective is not None]
        return torch.stack([each.weight * each.loss(model, encoded, batch) for each in active]).sum()
