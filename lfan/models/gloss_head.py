"""A small gloss recogniser on an encoder's frame features."""

from torch import Tensor, nn

from lfan.models.layers.masking import zero_padding
from lfan.structures import Memory

CONTEXT_FRAMES = 9


class GlossHead(nn.Module):
    def __init__(self, width: int, glosses: int) -> None:
        super().__init__()
        self.context = nn.Conv1d(width, width, CONTEXT_FRAMES, padding="same")
        self.classify = nn.Sequential(nn.LayerNorm(width), nn.GELU(), nn.Linear(width, 1 + glosses))

    def forward(self, frames: Memory) -> Tensor:
        """Log-probabilities [B, T, 1 + glosses]. Class 0 is CTC's blank."""
        return self.classify(self.context(zero_padding(frames.values, frames.mask).mT).mT).log_softmax(dim=-1)
