"""Batched beam search and sampling, for every decoder."""

from typing import Literal, NamedTuple

import torch
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from torch import Tensor
from torch.nn import functional as F

from lfan.config.schema import Config
from lfan.models.decoders.base import Decoder
from lfan.models.ops.packing import Packing
from lfan.structures import Encoded, SpecialIds

CACHED_LOGITS = 2**19  # a CPU ranks this many at a time, so that they stay in its cache


class SearchConfig(Config):
    beam: PositiveInt = Field(default=5, le=10_000)  # 1 is greedy search
    samples: NonNegativeInt = Field(default=0, le=10_000)  # sampled hypotheses, beside the beam's
    temperature: PositiveFloat = 1.0  # of the samples
    max_tokens: PositiveInt = Field(default=26, le=10_000)
    # Hypotheses are ranked by log-probability / tokens ** length_penalty. Higher favours longer ones.
    length_penalty: NonNegativeFloat = 0.0
    no_repeat: int | None = Field(default=None, ge=2)  # no run of this many tokens may occur twice
    # Rank by agreement instead: with the other hypotheses, or with the nearest entries of the corpus.
    consensus: bool | Literal["retrieved"] = False
    fluency: NonNegativeFloat = 0.0  # agreement is multiplied by exp(the search's score) to this power
    mixed_precision: bool = False  # compute in bfloat16, where the hardware has it


class Hypotheses(NamedTuple):
    """`tokens` [B, C, L] run to `end` and then `pad`. Unused places have `scores` [B, C] of -inf."""

    tokens: Tensor
    scores: Tensor


def search(decoder: Decoder, encoded: Encoded, config: SearchConfig) -> Hypotheses:
    """The beam, best first, and then the samples."""
    found = [beam_search(decoder, encoded, config)]
    if config.samples:
        # Every video gets the same draws, so that its caption depends neither on the batch nor on a seed.
        draws = torch.rand(
            config.max_tokens + 1, 1, config.samples, generator=torch.Generator().manual_seed(0)
        )
        found.append(sample(decoder, encoded, config, draws.to(encoded.pooled.device)))
    longest = max(part.tokens.shape[-1] for part in found)
    tokens = [
        F.pad(part.tokens, (0, longest - part.tokens.shape[-1]), value=decoder.special_ids.pad)
        for part in found
    ]
    return Hypotheses(torch.cat(tokens, dim=1), torch.cat([part.scores for part in found], dim=1))


@torch.no_grad()
def beam_search(decoder: Decoder, encoded: Encoded, config: SearchConfig) -> Hypotheses:
    """Best first. A finished hypothesis keeps its place in the beam for as long as its score earns it."""
    videos, device = len(encoded.pooled), encoded.pooled.device
    state, ids = decoder.start(encoded, config.beam), decoder.special_ids
    # The hypotheses would start out equal, so only the first is begun.
    finished = (torch.arange(config.beam, device=device) > 0).expand(videos, -1)
    tokens = torch.where(finished, ids.pad, ids.start)[..., None]
    log_probability = torch.where(finished, -torch.inf, 0.0)
    lengths = torch.zeros_like(log_probability)

    for _ in range(config.max_tokens + 1):
        logits, state, _attention = decoder.step(state, tokens[..., -1])
        going = Packing.of(tokens[..., -1], ids)
        gains, options = map(going.unpack, _best_allowed(going.pack(logits), going.pack(tokens), config, ids))
        # A finished hypothesis has one way on: padding, at no cost.
        gains = gains.masked_fill(finished[..., None], -torch.inf)
        gains[..., 0].masked_fill_(finished, 0)
        options = options.masked_fill(finished[..., None], ids.pad)
        candidates = log_probability[..., None] + gains  # [B, beam, options]
        lengths = lengths + ~finished
        scores, best = (candidates / lengths[..., None] ** config.length_penalty).flatten(1).topk(config.beam)

        parents, chosen = best // options.shape[-1], options.flatten(1).gather(1, best)
        log_probability = candidates.flatten(1).gather(1, best)
        lengths = lengths.gather(1, parents)
        tokens = torch.cat([tokens.take_along_dim(parents[..., None], dim=1), chosen[..., None]], dim=-1)
        finished = (chosen == ids.end) | (chosen == ids.pad) | scores.isneginf()
        if finished.all():
            break
        state = decoder.reorder(state, parents)
    return Hypotheses(tokens[..., 1:], scores)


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
        choices = _allowed(logits[going], tokens[going], config, ids)  # [unfinished, V]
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


def surprise_of_samples(
    logits: Tensor, tokens: Tensor, config: SearchConfig, special_ids: SpecialIds
) -> Tensor:
    """Minus the log-probability with which `sample` draws each of `tokens[tokens != pad]`, given its logits.

    What `sample` cannot draw is left out of the softmax, or a policy gradient would pile probability on it.
    """
    ids = special_ids
    places = (tokens != ids.pad).nonzero()[:, -1]
    barred = torch.zeros_like(logits, dtype=torch.bool)
    barred[:, [ids.pad, ids.start, ids.unknown]] = True
    barred[places == config.max_tokens] = True
    barred[:, ids.end] = places == 0
    return F.cross_entropy(
        logits.masked_fill(barred, -torch.inf), tokens[tokens != ids.pad], reduction="none"
    )


def _best_allowed(
    logits: Tensor, tokens: Tensor, config: SearchConfig, ids: SpecialIds
) -> tuple[Tensor, Tensor]:
    """Log-probabilities and tokens [R, beam]. No hypothesis can fill more than the beam with its own."""
    words = logits.shape[-1]
    rows = max(1, CACHED_LOGITS // words) if logits.is_cpu else len(logits)
    blocks = zip(logits.split(rows), tokens.split(rows), strict=True)
    best = [_allowed(*block, config, ids).topk(min(config.beam, words)) for block in blocks]
    return torch.cat([each.values for each in best]), torch.cat([each.indices for each in best])


def _allowed(logits: Tensor, tokens: Tensor, config: SearchConfig, ids: SpecialIds) -> Tensor:
    """Log-probabilities [..., V], with -inf for what may not follow `tokens` [..., L], `start` first."""
    choices, written = logits.log_softmax(dim=-1, dtype=torch.float32), tokens.shape[-1] - 1
    choices[..., [ids.pad, ids.start, ids.unknown]] = -torch.inf
    if written == 0:
        choices[..., ids.end] = -torch.inf
    if written == config.max_tokens:
        choices[..., : ids.end] = choices[..., ids.end + 1 :] = -torch.inf
    if config.no_repeat and written >= config.no_repeat:
        runs = tokens[..., 1:].unfold(-1, config.no_repeat, 1)  # [..., runs, no_repeat]
        begun = (runs[..., :-1] == runs[..., -1:, 1:]).all(dim=-1)
        choices.scatter_(-1, runs[..., -1].masked_fill(~begun, ids.pad), -torch.inf)
    return choices
