"""Our models, run the way that D-LSG and CLIP4Caption run theirs. The results are the same; only slower."""

from collections.abc import Callable
from dataclasses import replace
from operator import itemgetter
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.kinds import Network
from lfan.models.decoders.attention import TrackKeys
from lfan.models.decoders.recurrent import RecurrentDecoder
from lfan.models.ops.cell import Cell
from lfan.structures import Encoded, Memory, Streams, Tracks

from .work import END, PAD, START, UNKNOWN

Hidden = tuple[Tensor, ...]
Cells = tuple[Hidden, ...]


def loss(model: Network, streams: Streams, targets: Tensor) -> Tensor:
    """Every position of `targets` [B, 1, L] is decoded and projected on the vocabulary, padding included."""
    decoder, encoded = model.decoder, model.encode(streams)
    previous = _never_finished(F.pad(targets[..., :-1], (1, 0), value=START))
    if isinstance(decoder, RecurrentDecoder):
        cells, tracks, steps = _first_cells(decoder, encoded), _track_keys(decoder, encoded), []
        for tokens in previous.unbind(dim=2):
            logits, cells = _step(decoder, tracks, encoded, cells, tokens)
            steps.append(logits)
        logits = torch.stack(steps, dim=2)
    else:
        logits = decoder.logits(decoder(encoded, previous))
    return F.cross_entropy(logits.flatten(0, 2), targets.flatten(), ignore_index=PAD)


def search_slot_by_slot(decoder: RecurrentDecoder, encoded: Encoded, lengths: Tensor, beam: int) -> Tensor:
    """D-LSG's: a loop over beam slots, restacking and gathering the memories. Returns [B, beam, L]."""
    videos = torch.arange(len(lengths), device=lengths.device)[:, None]
    tracks = _track_keys(decoder, encoded)
    slots = [(replace(encoded, frames=None, tracks=None), _first_cells(decoder, encoded))]
    tokens = torch.full((len(lengths), 1, 1), START, device=lengths.device)
    scores = torch.zeros(len(lengths), 1, device=lengths.device)
    for written in range(int(lengths.max()) + 1):
        steps = [_step(decoder, tracks, *slot, tokens[:, at, -1:]) for at, slot in enumerate(slots)]
        choices = _choices(torch.cat([logits for logits, _ in steps], dim=1), lengths <= written)
        choices[lengths < written] = -torch.inf
        choices[lengths < written, :, PAD] = 0
        scores, best = (scores[..., None] + choices).flatten(1).topk(beam)
        parents, chosen = best // choices.shape[-1], best % choices.shape[-1]
        tokens = torch.cat([tokens[videos, parents], chosen[..., None]], dim=-1)
        states = [(slot[0], cells) for slot, (_, cells) in zip(slots, steps, strict=True)]
        stacked = _map(lambda *parts, at=(videos, parents): torch.stack(parts, dim=1)[at], *states)
        slots = [_map(lambda part, at=at: part[:, at], stacked) for at in range(beam)]
    return tokens[..., 1:]


def search_without_cache(decoder: Any, encoded: Encoded, lengths: Tensor, beam: int) -> list[Tensor]:
    """CLIP4Caption's: a beam for each video, and the whole prefix again at each step. Each is [beam, L]."""
    tokens = [torch.full((beam, 1), START, device=lengths.device) for _ in lengths]
    scores = [F.pad(torch.zeros(1, device=lengths.device), (0, beam - 1), value=-torch.inf) for _ in lengths]
    for written in range(int(lengths.max()) + 1):
        going = (lengths >= written).nonzero()[:, 0]  # it does drop finished videos
        repeated = _map(itemgetter(going.repeat_interleave(beam)), encoded)
        prefixes = torch.cat([tokens[video] for video in going])[:, None]
        logits = decoder.logits(decoder(repeated, prefixes))[:, 0, -1].unflatten(0, (-1, beam))
        for video, choices in zip(going, _choices(logits, lengths[going] <= written), strict=True):
            scores[video], best = (scores[video][:, None] + choices).flatten().topk(beam)
            parents, chosen = best // choices.shape[-1], best % choices.shape[-1]
            tokens[video] = torch.cat([tokens[video][parents], chosen[:, None]], dim=-1)
    return [of_video[:, 1:] for of_video in tokens]


def end_where(logits: Tensor, ending: Tensor) -> Tensor:
    """Make END certain in `logits` [B, C, V] for the videos `ending` [B], and impossible for the others."""
    logits[..., END] = torch.where(ending, 1e4, -1e4)[:, None]
    return logits


def _choices(logits: Tensor, ending: Tensor) -> Tensor:
    choices = end_where(logits, ending).log_softmax(dim=-1)
    choices[..., [PAD, START, UNKNOWN]] = -torch.inf
    return choices


def _never_finished(tokens: Tensor) -> Tensor:
    return tokens.masked_fill((tokens == PAD) | (tokens == END), UNKNOWN)


def _first_cells(decoder: RecurrentDecoder, encoded: Encoded) -> Cells:
    zeros = encoded.pooled.new_zeros(len(encoded.pooled), 1, decoder.query_norm.weight.numel())
    return tuple(
        (zeros, zeros) if cell.is_lstm else (zeros,)
        for cell in (decoder.attention_cell, decoder.language_cell)
    )


def _step(
    decoder: Any, tracks: TrackKeys, encoded: Encoded, cells: Cells, tokens: Tensor
) -> tuple[Tensor, Cells]:
    """One word for each video, with the memories' keys and values made anew."""
    word = decoder.dropout(decoder.embedding(tokens))
    looking = _torch_cell(decoder.attention_cell, [encoded.pooled[:, None], word, cells[1][0]], cells[0])
    query = decoder.dropout(decoder.query_norm(looking[0]))
    contexts = [
        attention(query, attention.prepare(encoded.memories[name]))[0]
        for name, attention in zip(decoder.memory_names, decoder.memory_attention, strict=True)
    ]
    contexts.append(decoder.track_attention(query, tracks)[0])
    writing = _torch_cell(decoder.language_cell, [*contexts, query], cells[1])
    return decoder.logits(writing[0]), (looking, writing)


def _track_keys(decoder: Any, encoded: Encoded) -> TrackKeys:
    """D-LSG has no tracks to waste time on, so the baseline reads them in the fast way."""
    return decoder.track_attention.prepare(encoded.frames, encoded.tracks)


def _torch_cell(cell: Cell, inputs: list[Tensor], state: Hidden) -> Hidden:
    rows, flat = torch.cat(inputs, dim=-1)[:, 0], tuple(part[:, 0] for part in state)
    flat = cell.cell(rows, flat) if cell.is_lstm else (cell.cell(rows, flat[0]),)
    return tuple(part[:, None] for part in flat)


def _map(change: Callable[..., Tensor], *trees: Any) -> Any:
    """Apply `change` to the tensors at each place of some encodings or cell states."""
    match first := trees[0]:
        case Tensor():
            return change(*trees)
        case tuple():
            return tuple(_map(change, *parts) for parts in zip(*trees, strict=True))
        case dict():
            return {name: _map(change, *(tree[name] for tree in trees)) for name in first}
        case Encoded() | Memory() | Tracks():
            return type(first)(**_map(change, *map(vars, trees)))
    return first
