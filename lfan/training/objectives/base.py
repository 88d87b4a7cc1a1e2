"""What an objective is."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from lfan.config.schema import Config
from lfan.data.batches import Batch
from lfan.decoding.search import SearchConfig
from lfan.kinds import Network
from lfan.metrics.cider import Rarity
from lfan.structures import Encoded, EncodedWidths
from lfan.text.vocabulary import Vocabulary


@dataclass(frozen=True)
class Task:
    """What an objective is built from, besides its config."""

    widths: EncodedWidths  # of the encoder's output
    tokenizer: Vocabulary
    glosses: Sequence[str]  # a batch's gloss id g stands for glosses[g - 1]
    search: SearchConfig
    rarity: Rarity  # CIDEr's document frequencies, from the training captions


class Objective(nn.Module):
    """The constructor takes the class's `Config` and a `Task`. Any parameters are trained with the model."""

    class Config(Config):
        weight: PositiveFloat = 1.0

    # If no objective trains the decoder, validation captions mean nothing, and the last epoch is kept.
    trains_decoder = False
    needs_glosses = False

    def forward(self, model: Network, encoded: Encoded, batch: Batch) -> Tensor:
        """The mean loss over the batch, as a scalar. `encoded` is the model's encoding of its videos."""
        raise NotImplementedError

    def terms(self, batch: Batch) -> Tensor:
        """How many things that mean is over. It weighs the parts of a batch that is split."""
        return torch.full((), len(batch.targets), device=batch.targets.device)

    def check(self, batch: Batch) -> None:
        """Sees a run's first batch, and may warn of settings that don't suit the data."""

    def after_epoch(self) -> None:
        """May warn of what the epoch did. Unlike `forward`, it can afford to read from the device."""
