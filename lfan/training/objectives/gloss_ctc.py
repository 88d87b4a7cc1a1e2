"""Gloss recognition with CTC, from which `lfan density` gets its alignments."""

from torch import Tensor, nn
from torch.nn import functional as F

from lfan.data.batches import Batch
from lfan.kinds import Network
from lfan.models.layers.masking import zero_padding
from lfan.structures import Encoded, Memory
from lfan.training.objectives.base import Objective, Task

BLANK = 0
CONTEXT_FRAMES = 9


class GlossCtc(Objective):
    needs_glosses = True

    def __init__(self, config: Objective.Config, task: Task) -> None:
        super().__init__()
        self.head = GlossHead(task.widths.frames, len(task.glosses))

    def forward(self, model: Network, encoded: Encoded, batch: Batch) -> Tensor:
        log_probabilities = self.head(encoded.frames).transpose(0, 1)
        lengths = encoded.frames.mask.sum(dim=1), (batch.glosses != BLANK).sum(dim=1)
        # A clip with more glosses than frames has no alignment, and is left out.
        return F.ctc_loss(log_probabilities, batch.glosses, *lengths, blank=BLANK, zero_infinity=True)


class GlossHead(nn.Module):
    SAVED_AS = "objectives.gloss_ctc.head."  # the prefix of its weights in a model folder

    def __init__(self, width: int, glosses: int) -> None:
        super().__init__()
        self.context = nn.Conv1d(width, width, CONTEXT_FRAMES, padding="same")
        self.classify = nn.Sequential(nn.LayerNorm(width), nn.GELU(), nn.Linear(width, 1 + glosses))

    def forward(self, frames: Memory) -> Tensor:
        """Log-probabilities [B, T, 1 + glosses]."""
        return self.classify(self.context(zero_padding(frames.values, frames.mask).mT).mT).log_softmax(dim=-1)
