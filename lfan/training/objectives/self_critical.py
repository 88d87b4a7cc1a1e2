"""Self-critical sequence training (Rennie et al., 2017): REINFORCE, with CIDEr-D as the reward."""

from collections.abc import Sequence

import numpy as np
import torch
from pydantic import Field
from torch import Tensor

from lfan.data.batches import Batch
from lfan.decoding.search import sample, surprise_of_samples
from lfan.kinds import Network
from lfan.metrics.cider import Cider, Tokens
from lfan.runtime.devices import sum_over_processes
from lfan.structures import Encoded
from lfan.training.objectives.base import Objective, Task


class SelfCritical(Objective):
    """Each sample's baseline is the mean reward of the video's other samples."""

    class Config(Objective.Config):
        samples: int = Field(default=5, ge=2)

    trains_decoder = True

    def __init__(self, config: Config, task: Task) -> None:
        super().__init__()
        self.samples, self.rarity, self.special_ids = config.samples, task.rarity, task.tokenizer.special_ids
        self.search = task.search.model_copy(update={"temperature": 1.0, "no_repeat": None})

    def forward(self, model: Network, encoded: Encoded, batch: Batch) -> Tensor:
        videos = self.terms(batch)
        draws = torch.rand(self.search.max_tokens + 1, len(batch.targets), self.samples, device=videos.device)
        tokens = sample(model.decoder, encoded, self.search, draws).tokens
        # Sampling ran without gradients, and torch 2.10's autocast would reuse the weights that it cast then.
        torch.clear_autocast_cache()

        rewards = self.rewards(tokens, batch.references)
        advantages = (rewards - rewards.mean(dim=1, keepdim=True)) * self.samples / (self.samples - 1)
        logits, real = model.token_logits(encoded, tokens), tokens != self.special_ids.pad
        surprise = surprise_of_samples(logits, tokens, self.search, self.special_ids)
        # Processes are weighted by their videos, so this makes the loss a mean over all of their tokens.
        tokens_per_video = sum_over_processes(real.sum()) / sum_over_processes(videos)
        return (advantages[..., None].expand_as(tokens)[real] * surprise).sum() / (videos * tokens_per_video)

    def rewards(self, tokens: Tensor, references: Sequence[Sequence[Tokens]]) -> Tensor:
        """[B, C] for `tokens` [B, C, L]. The end token counts, or captions learn to stop at "with a"."""
        (videos, samples, _), pad = tokens.shape, self.special_ids.pad
        sentences = [[token for token in row if token != pad] for row in tokens.flatten(0, 1).tolist()]
        scores = Cider(references, self.rarity).scores(sentences, np.arange(videos).repeat(samples))
        return torch.from_numpy(scores).float().view(videos, samples).to(tokens.device)
