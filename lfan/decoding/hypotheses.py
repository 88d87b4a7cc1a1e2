"""Captions as tokens: from 1 to `max_tokens` ordinary tokens, and then the end token."""

from typing import NamedTuple

import torch
from torch import Tensor

from lfan.decoding.config import SearchConfig
from lfan.structures import SpecialIds


class Hypotheses(NamedTuple):
    """`tokens` [B, C, L] run to `end` and then `pad`. Unused places have `scores` [B, C] of -inf."""

    tokens: Tensor
    scores: Tensor


def all_ended(finished: Tensor) -> bool:
    """An exported search can't stop early, so it takes every step."""
    return not torch.compiler.is_exporting() and bool(finished.all())


def allowed_next(logits: Tensor, tokens: Tensor, config: SearchConfig, ids: SpecialIds) -> Tensor:
    """Log-probabilities [..., V], with -inf for what may not follow `tokens` [..., L], `start` first."""
    choices, written = logits.log_softmax(dim=-1, dtype=torch.float32), tokens.shape[-1] - 1
    choices[..., [ids.pad, ids.start, ids.unknown]] = -torch.inf
    if written == 0:
        choices[..., ids.end] = -torch.inf
    if written == config.max_tokens:
        choices[..., : ids.end] = choices[..., ids.end + 1 :] = -torch.inf
    if config.no_repeat and written >= config.no_repeat:
        runs = tokens[..., 1:].unfold(-1, config.no_repeat, 1)  # [..., runs, no_repeat]
        # A run that began as the latest tokens do must not be completed in the same way again.
        begun = (runs[..., :-1] == runs[..., -1:, 1:]).all(dim=-1)
        choices.scatter_(-1, runs[..., -1].masked_fill(~begun, ids.pad), -torch.inf)
    return choices
