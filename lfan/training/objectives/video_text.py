"""The contrastive pretraining of GFSLT-VLP (Zhou et al., 2023): a video should find its own caption."""

import math

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.data.batches import Batch
from lfan.kinds import Network
from lfan.models.layers.masking import masked_mean
from lfan.models.layers.positions import sinusoidal_positions
from lfan.models.layers.transformer import EncoderBlock, TransformerConfig
from lfan.structures import Encoded
from lfan.training.objectives.base import Objective, Task

INITIAL_SCALE, MAX_SCALE = 1 / 0.07, 100.0  # of the cosines, as in CLIP
HEAD_WIDTH = 32


class VideoText(Objective):
    """The negatives are the other videos and captions that this process has in the same micro-batch."""

    class Config(Objective.Config):
        heads: PositiveInt = 4  # of the text encoder, each 32 wide
        layers: NonNegativeInt = 1

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__()
        width = config.heads * HEAD_WIDTH
        block = TransformerConfig(type="text", width=width, heads=config.heads)
        self.pad = task.tokenizer.special_ids.pad
        self.embedding = nn.Embedding(len(task.tokenizer.tokens), width)
        self.blocks = nn.ModuleList(EncoderBlock(block, biased_keys=None) for _ in range(config.layers))
        self.project_text = nn.Linear(width, width)
        self.project_video = nn.Linear(task.widths.pooled, width)
        self.log_scale = nn.Parameter(torch.tensor([math.log(INITIAL_SCALE)]))

    def forward(self, model: Network, encoded: Encoded, batch: Batch) -> Tensor:
        captions = batch.targets[:, 0]  # [B, L]. Their order is shuffled, so this is any one of a video's.
        videos = F.normalize(self.project_video(encoded.pooled).float(), dim=-1)
        texts = F.normalize(self._embed(captions).float(), dim=-1)
        logits = self.log_scale.exp().clamp(max=MAX_SCALE) * videos @ texts.T
        # Videos with the same caption are not each other's negatives.
        same = (captions[:, None] == captions).all(dim=-1).float()
        targets = same / same.sum(dim=1, keepdim=True)
        return (F.cross_entropy(logits, targets) + F.cross_entropy(logits.T, targets)) / 2

    def _embed(self, captions: Tensor) -> Tensor:
        """[B, L] to [B, width]."""
        states, mask = self.embedding(captions), captions != self.pad
        states = states + sinusoidal_positions(states)
        for block in self.blocks:
            states = block(states, mask)
        return self.project_text(masked_mean(states, mask))
