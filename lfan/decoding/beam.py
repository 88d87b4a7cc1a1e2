"""Batched beam search, for every decoder."""

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.decoding.config import SearchConfig
from lfan.decoding.hypotheses import Hypotheses, all_ended, allowed_next
from lfan.models.decoders.base import Decoder
from lfan.models.ops.choice import use_fast
from lfan.models.ops.packing import positionwise, skipping_finished
from lfan.structures import Encoded, SpecialIds


@torch.no_grad()
def beam_search(decoder: Decoder, encoded: Encoded, config: SearchConfig) -> Hypotheses:
    """Best first. A finished hypothesis keeps its place in the beam until a better one displaces it."""
    videos, device = len(encoded.pooled), encoded.pooled.device
    state, ids = decoder.start(encoded, config.beam), decoder.special_ids
    # Equal starts would fill the beam with copies, so all but the first start with a score of -inf.
    finished = (torch.arange(config.beam, device=device) > 0).expand(videos, -1)
    tokens = torch.where(finished, ids.pad, ids.start)[..., None]
    log_probability = torch.where(finished, -torch.inf, 0.0)
    lengths = torch.zeros_like(log_probability)
    numbers, retired = torch.arange(videos, device=device), list[tuple[Tensor, Tensor, Tensor]]()

    for _ in range(config.max_tokens + 1):
        logits, state, _attention = decoder.step(state, tokens[..., -1])
        with skipping_finished(tokens[..., -1], ids):
            gains, options = _best_allowed(logits, tokens, config, ids)
        # A finished hypothesis can only be extended by padding, which leaves its score as it is.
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
        if all_ended(finished):
            break
        going = _worth_keeping(finished)
        if going is not None and (kept := decoder.keep(state, going)) is not None:
            retired.append((numbers[~going], tokens[~going], scores[~going]))
            state, running = kept, (numbers, tokens, log_probability, lengths, finished, parents)
            numbers, tokens, log_probability, lengths, finished, parents = (each[going] for each in running)
        state = decoder.reorder(state, parents)
    if retired:
        tokens, scores = _in_order([*retired, (numbers, tokens, scores)], ids.pad)
    return Hypotheses(tokens[..., 1:], scores)


def _worth_keeping(finished: Tensor) -> Tensor | None:
    """The videos [B] that go on, once so many have ended that copying the others' state pays."""
    if not use_fast("packing", finished):
        return None
    going = ~finished.all(dim=1)
    return going if going.sum() <= 0.75 * len(going) else None


def _in_order(parts: list[tuple[Tensor, Tensor, Tensor]], pad: int) -> tuple[Tensor, Tensor]:
    """Tokens and scores, from parts that have their videos' numbers too. The last has the most tokens."""
    numbers, tokens, scores = zip(*parts, strict=True)
    padded = [F.pad(each, (0, tokens[-1].shape[-1] - each.shape[-1]), value=pad) for each in tokens]
    order = torch.cat(numbers).argsort()
    return torch.cat(padded)[order], torch.cat(scores)[order]


@positionwise
def _best_allowed(
    logits: Tensor, tokens: Tensor, config: SearchConfig, ids: SpecialIds
) -> tuple[Tensor, Tensor]:
    """Log-probabilities and ids [..., beam] of each hypothesis's best next tokens. No others can be kept."""
    return allowed_next(logits, tokens, config, ids).topk(min(config.beam, logits.shape[-1]))
