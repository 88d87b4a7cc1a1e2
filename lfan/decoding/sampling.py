"""Drawing captions at random from a decoder, and the probability of those draws."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.decoding.config import SearchConfig
from lfan.decoding.hypotheses import Hypotheses, allowed_next
from lfan.models.decoders.base import Decoder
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
        going = ~finished
        choices = allowed_next(logits[going], tokens[going], config, ids)  # [unfinished, V]
        below = (choices / config.temperature).softmax(dim=-1).cumsum(dim=-1)
        # In (0, total], so that rounding can never land on a token without probability.
        target = (1 - draw.expand_as(going)[going, None]) * below[:, -1:]
        drawn = torch.searchsorted(below, target)
        log_probability[going] += choices.gather(1, drawn)[:, 0]
        chosen = torch.full_like(tokens[..., 0], ids.pad).masked_scatter(going, drawn)
        tokens = torch.cat([tokens, chosen[..., None]], dim=-1)
        finished = finished | (chosen == ids.end)
        if finished.all():
            break
    tokens = tokens[..., 1:]
    return Hypotheses(tokens, log_probability / (tokens != ids.pad).sum(dim=-1) ** config.length_penalty)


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
