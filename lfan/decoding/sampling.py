"""Drawing captions at random from a decoder, and the probability of those draws."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.decoding.config import SearchConfig
from lfan.decoding.hypotheses import Hypotheses, all_ended, allowed_next
from lfan.models.decoders.base import Decoder
from lfan.models.ops.packing import positionwise, skipping_finished
from lfan.structures import Encoded, SpecialIds


@torch.no_grad()
def sample(decoder: Decoder, encoded: Encoded, config: SearchConfig, draws: Tensor) -> Hypotheses:
    """`draws` [max_tokens + 1, B or 1, C] are uniform in [0, 1). Scores ignore the temperature."""
    videos, samples = len(encoded.pooled), draws.shape[-1]
    state, ids = decoder.start(encoded, samples), decoder.special_ids
    tokens = torch.full((videos, samples, 1), ids.start, device=draws.device)
    log_probability = torch.zeros(videos, samples, device=draws.device)
    finished = torch.zeros_like(log_probability, dtype=torch.bool)

    for draw in draws:
        logits, state, _ = decoder.step(state, tokens[..., -1])
        with skipping_finished(tokens[..., -1], ids):
            drawn, gains = _draw(logits, tokens, draw.expand_as(finished), config, ids)
        log_probability += gains.masked_fill(finished, 0)
        chosen = drawn.masked_fill(finished, ids.pad)
        tokens = torch.cat([tokens, chosen[..., None]], dim=-1)
        finished = finished | (chosen == ids.end)
        if all_ended(finished):
            break
    tokens = tokens[..., 1:]
    return Hypotheses(tokens, log_probability / (tokens != ids.pad).sum(dim=-1) ** config.length_penalty)


@positionwise
def _draw(
    logits: Tensor, tokens: Tensor, draws: Tensor, config: SearchConfig, ids: SpecialIds
) -> tuple[Tensor, Tensor]:
    """Each hypothesis's next token [...], and its log-probability."""
    choices = allowed_next(logits, tokens, config, ids)
    below = (choices / config.temperature).softmax(dim=-1).cumsum(dim=-1)
    # In (0, total], so that rounding can never land on a token without probability.
    target = (1 - draws[..., None]) * below[..., -1:]
    if torch.compiler.is_exporting():  # ONNX has no binary search
        drawn = (below < target).sum(dim=-1, keepdim=True)
    else:
        drawn = torch.searchsorted(below, target)
    return drawn[..., 0], choices.gather(-1, drawn)[..., 0]


def surprise_of_samples(logits: Tensor, tokens: Tensor, config: SearchConfig, ids: SpecialIds) -> Tensor:
    """Minus the log-probability with which `sample` draws each of `tokens[tokens != pad]`, given its logits.

    Tokens that `sample` cannot draw are left out of the softmax. Otherwise the policy gradient would be
    biased, and would move probability onto them.
    """
    places = (tokens != ids.pad).nonzero()[:, -1]
    barred = torch.zeros_like(logits, dtype=torch.bool)
    barred[:, [ids.pad, ids.start, ids.unknown]] = True
    barred[places == config.max_tokens] = True
    barred[:, ids.end] = places == 0
    return F.cross_entropy(
        logits.masked_fill(barred, -torch.inf), tokens[tokens != ids.pad], reduction="none"
    )
