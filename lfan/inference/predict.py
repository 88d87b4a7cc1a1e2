"""Features to captions. Evaluation and the captioner both go through here."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import torch

from lfan.data.batches import stack_videos, to_device
from lfan.decoding.search import SearchConfig, search
from lfan.inference.saved_model import SavedModel
from lfan.metrics.cider import agreement
from lfan.runtime.devices import mixed_precision
from lfan.runtime.errors import LfanError
from lfan.structures import Features, Streams
from lfan.text.vocabulary import END, PAD

HYPOTHESES_AT_ONCE = 1024  # bounds the memory of a search with many samples


@dataclass(frozen=True)
class Candidate:
    """`tokens` lack END. `score` is the search's: a log-probability, or under consensus an agreement."""

    text: str
    tokens: tuple[int, ...]
    score: float


def caption_features(
    model: SavedModel,
    videos: Sequence[Mapping[str, Features]],
    config: SearchConfig,
    video_ids: Sequence[str] | None = None,
) -> list[str]:
    return [ranked[0].text for ranked in rank_captions(model, videos, config, video_ids)]


@torch.no_grad()
def rank_captions(
    model: SavedModel,
    videos: Sequence[Mapping[str, Features]],
    config: SearchConfig,
    video_ids: Sequence[str] | None = None,
) -> list[list[Candidate]]:
    """Each video's distinct captions, best first. A video with an id never retrieves its own captions."""
    model.network.eval()
    own = model.entry_numbers(video_ids) if video_ids else [-1] * len(videos)
    propose = _generated if model.network.decoder else _retrieved
    step = max(1, HYPOTHESES_AT_ONCE // (config.beam + config.samples))
    ranked: list[list[Candidate]] = []
    for first in range(0, len(videos), step):
        streams = to_device(stack_videos(videos[first : first + step]), model.device)
        entries = torch.tensor(own[first : first + step], device=model.device)
        groups = propose(model, streams, entries, config)
        if config.consensus:
            groups = _rescored(groups, model, streams, entries, config)
        ranked += map(_distinct_best_first, groups)
    return ranked


def _generated(
    model: SavedModel, streams: Streams, own: torch.Tensor, config: SearchConfig
) -> list[list[Candidate]]:
    def candidate(row: list[int], score: float) -> Candidate:
        tokens = tuple(token for token in row if token not in (END, PAD))
        return Candidate(model.vocabulary.decode(tokens), tokens, score)

    assert model.network.decoder
    with mixed_precision(config.mixed_precision, model.device):
        tokens, scores = search(model.network.decoder, model.network.encode(streams, own), config)
    used = scores.isfinite()
    used[:, 0] = True
    return [
        list(map(candidate, rows[kept].tolist(), of_rows[kept].tolist()))
        for rows, of_rows, kept in zip(tokens.cpu(), scores.cpu(), used.cpu(), strict=True)
    ]


def _retrieved(
    model: SavedModel, streams: Streams, own: torch.Tensor, config: SearchConfig
) -> list[list[Candidate]]:
    """The nearest entries' captions, each scored by its entry's similarity."""

    def candidate(caption: str, score: float) -> Candidate:
        tokenizer, tokens = model.vocabulary.tokenizer, model.vocabulary.encode(caption, config.max_tokens)
        return Candidate(
            tokenizer.join(tokenizer.split(caption)[: config.max_tokens]), (*tokens[:-1],), score
        )

    assert model.network.retrieval
    index, captions = model.network.retrieval, list(model.entries.values())
    similarities, entries = index.nearest(index.query(streams, own), own)
    return [
        [candidate(text, score) for entry, score in zip(*of_video, strict=True) for text in captions[entry]]
        for of_video in zip(entries.tolist(), similarities.tolist(), strict=True)
    ]


def _rescored(
    groups: list[list[Candidate]],
    model: SavedModel,
    streams: Streams,
    own: torch.Tensor,
    config: SearchConfig,
) -> list[list[Candidate]]:
    """Minimum Bayes risk. END counts as a word, so endings must agree too."""
    sentences = [[(*each.tokens, END) for each in group] for group in groups]
    if config.consensus == "retrieved":
        index = model.network.retrieval
        if not (index and index.config.neighbours and model.profiles and len(model.profiles.keys)):
            raise LfanError(
                "search.consensus=retrieved needs a model trained with model.retrieval.neighbours, on a "
                "corpus with several captions for each entry. Set it to true or false."
            )
        nearest = index.nearest(index.query(streams, own), own)[1].tolist()
        scores = [model.profiles.scores(*pair, model.rarity) for pair in zip(sentences, nearest, strict=True)]
    else:
        # Only samples stand for what the model believes; the beam's near-copies would vote for each other.
        scores = agreement(sentences, model.rarity, config.samples if model.network.decoder else 0)
    # Agreement alone likes "a girl is a bow and arrow", so the decoder's probability gets a say.
    return [
        [
            replace(each, score=100 * score * math.exp(min(each.score, 0)) ** config.fluency)
            for each, score in zip(group, of_group.tolist(), strict=True)
        ]
        for group, of_group in zip(groups, scores, strict=True)
    ]


def _distinct_best_first(candidates: list[Candidate]) -> list[Candidate]:
    best: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=lambda each: each.score, reverse=True):
        best.setdefault(candidate.text, candidate)
    return list(best.values())
