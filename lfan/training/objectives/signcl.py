"""SignCL on the encoder's frame features. The loss itself is in `signcl_loss.py`."""

import logging

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from lfan.data.batches import Batch
from lfan.kinds import Network
from lfan.metrics.rank import effective_rank
from lfan.models.encoders.sequences import frame_mask
from lfan.structures import Encoded, Memory
from lfan.training.objectives.base import Objective, Task
from lfan.training.objectives.signcl_loss import Variant, anchor_frames, anchors_and_negatives, signcl_loss

PUBLISHED_WEIGHT = 0.01  # for the other variants, whose loss is near 64 where that of `scaled` is near 1
FEW_ANCHORS_WITH_NEGATIVES = 0.5
COLLAPSED_RANK = 2.0

log = logging.getLogger(__name__)


class SignCL(Objective):
    class Config(Objective.Config):
        weight: PositiveFloat = 0.5  # for `scaled`
        variant: Variant = "scaled"
        gap: PositiveInt | None = None  # frames; None is the variant's own formula
        threshold: PositiveFloat | None = None  # None is the variant's own: a clip's spread, 64 or 32
        negatives: PositiveInt = 4

        def model_post_init(self, _context: object) -> None:
            if self.variant != "scaled" and "weight" not in self.model_fields_set:
                object.__setattr__(self, "weight", PUBLISHED_WEIGHT)

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__()
        self.config = config
        self._latest: Memory | None = None

    def forward(self, model: Network, encoded: Encoded, batch: Batch) -> Tensor:
        self._latest = Memory(encoded.frames.values.detach(), encoded.frames.mask)
        settings = self.config.model_dump(exclude={"weight"})
        return signcl_loss(encoded.frames.values, encoded.frames.mask, batch.text_lengths, **settings)

    def terms(self, batch: Batch) -> Tensor:
        return anchor_frames(_frames_of(batch), self.config.variant).sum()

    def check(self, batch: Batch) -> None:
        config = self.config
        anchors, allowed = anchors_and_negatives(
            _frames_of(batch), batch.text_lengths, config.variant, config.gap
        )
        if (share := allowed.any(dim=-1).sum() / anchors.sum().clamp(min=1)) < FEW_ANCHORS_WITH_NEGATIVES:
            log.warning(
                "Only %.0f%% of SignCL's anchors have a negative, so it will mostly pull frames together. "
                "Use more frames, or lower objectives.signcl.gap.",
                100 * share.item(),
            )

    def after_epoch(self) -> None:
        frames = self._latest
        if frames and (rank := effective_rank(frames.values[frames.mask])) < COLLAPSED_RANK:
            log.warning(
                "The frame features have collapsed: their effective rank is %.1f. Under objectives.signcl, "
                "use variant: scaled without a threshold, or lower the weight.",
                rank,
            )


def _frames_of(batch: Batch) -> Tensor:
    """The mask [B, T]. In text-only training there are no streams, and a video is one frame."""
    return frame_mask(batch.streams) if batch.streams else torch.ones_like(batch.targets[:, 0, :1]).bool()
