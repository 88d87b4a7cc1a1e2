"""What a decoder is.

Tokens have an axis C for the captions or hypotheses of each video. They share the video's encoding,
which is never copied for them. What a decoder gives after reading `end` or `pad` is never used.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lfan.config.schema import PartConfig
from lfan.models.layers.masking import masked_mean
from lfan.structures import Encoded, Memory, SpecialIds


class Step(NamedTuple):
    logits: Tensor  # [B, C, V]
    state: Any
    attention: dict[str, Tensor]  # weights [B, C, K], by what was attended to


class Decoder(nn.Module):
    """The constructor takes the class's `Config`, the encoder's `EncodedWidths` and the vocabulary's size."""

    class Config(PartConfig):
        pass

    embedding: nn.Embedding
    shows_attention: ClassVar = True  # in `Step.attention`
    is_calibrated = False  # its probabilities serve as a confidence
    captions_untrained: ClassVar = False  # so a run has that as a baseline
    special_ids = SpecialIds(pad=0, start=1, end=2, unknown=3)  # set to the tokenizer's after construction

    @torch.no_grad()
    def seed_embedding(self, vectors: Mapping[int, np.ndarray]) -> None:
        """Start these tokens from pretrained vectors, and the rest at random on the same scale."""
        if vectors:
            known = torch.from_numpy(np.stack(list(vectors.values()))).to(self.embedding.weight)
            self.embedding.weight.normal_(std=known.std().item())
            self.embedding.weight[list(vectors)] = known

    def seed_prior(self, log_frequencies: Tensor) -> None:
        """Start by predicting each token at its frequency [V]. A decoder may ignore this."""

    def forward(self, encoded: Encoded, previous: Tensor) -> Tensor:
        """The teacher-forced pass: previous tokens [B, C, L] to states [B, C, L, H]."""
        raise NotImplementedError

    def logits(self, states: Tensor) -> Tensor:
        """[..., H] to [..., V]. It stands apart so that training can leave padding out."""
        raise NotImplementedError

    def start(self, encoded: Encoded, hypotheses: int) -> Any:
        """The state before the first token, with everything that is the same at each step."""
        raise NotImplementedError

    def step(self, state: Any, previous: Tensor) -> Step:
        """Read one token [B, C] and predict the next."""
        raise NotImplementedError

    def reorder(self, state: Any, parents: Tensor) -> Any:
        """Make hypothesis c of video b continue from `parents[b, c]`."""
        raise NotImplementedError

    def keep(self, state: Any, going: Tensor) -> Any:
        """The state of the videos `going` [B] alone, for a search's last steps. With None, all go on."""
        return None


def sources_of(encoded: Encoded, names: Sequence[str]) -> dict[str, Memory]:
    """The named memories and then each track's mean over time, by the names that `Step.attention` uses."""
    sources = {f"memory.{name}": encoded.memories[name] for name in names}
    if tracks := encoded.tracks:
        means = masked_mean(tracks.values.transpose(1, 2), tracks.mask.mT)
        sources["tracks"] = Memory(means, tracks.mask.any(dim=1))
    return sources
