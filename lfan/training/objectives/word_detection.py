"""Each part of the encoding must name the captions' words by itself, so the decoder can't bypass it."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.data.batches import Batch
from lfan.kinds import Network
from lfan.models.decoders.base import sources_of
from lfan.structures import Encoded, move
from lfan.training.objectives.base import Objective, Task


class WordDetection(Objective):
    """Multiple-instance learning: one entry of a memory, or one track, is enough to show a word."""

    def __init__(self, config: Objective.Config, task: Task) -> None:
        super().__init__()
        self.memory_names, self.special_ids = list(task.widths.memories), list(task.tokenizer.special_ids)
        self.vocabulary_size = len(task.tokenizer.tokens)
        widths = [*task.widths.memories.values(), *filter(None, [task.widths.tracks])]
        self.heads = nn.ModuleList(nn.Linear(width, self.vocabulary_size) for width in widths)

    def forward(self, model: Network, encoded: Encoded, batch: Batch) -> Tensor:
        words = move(self._words(batch), batch.targets.device)
        losses = []
        for head, source in zip(self.heads, sources_of(encoded, self.memory_names).values(), strict=True):
            has_entries = source.mask.any(dim=1, keepdim=True)
            hidden = (has_entries & ~source.mask)[..., None]
            logits = head(source.values).float().masked_fill(hidden, -torch.inf).logsumexp(dim=1)
            losses.append(F.cross_entropy(logits, words * has_entries))
        return torch.stack(losses).mean()

    def _words(self, batch: Batch) -> Tensor:
        """[B, V]: an equal share for each word of any of a video's captions, or `a` would outweigh them."""
        used = torch.zeros(len(batch.references), self.vocabulary_size)
        for row, captions in zip(used, batch.references, strict=True):
            row[[token for caption in captions for token in caption]] = 1
        used[:, self.special_ids] = 0
        return F.normalize(used, p=1, dim=1)
