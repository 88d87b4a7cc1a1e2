"""Features in, ranked captions out. Validation, evaluation and `lfan caption` all go through here."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import torch
from torch import nn

from lfan.data.batches import stack_videos, to_device
from lfan.decoding.search import SearchConfig, search
from lfan.metrics.cider import Rarity, Tokens, agreement
from lfan.models.captioning import CaptioningModel
from lfan.runtime.devices import mixed_precision
from lfan.runtime.errors import LfanError
from lfan.structures import Features, Streams
from lfan.text.vocabulary import Vocabulary

HYPOTHESES_AT_ONCE = 1024  # bounds the memory of a search with many samples

# From each video's candidate sentences, with the batch's streams and ids, to a score for each sentence.
Reranker = Callable[[Sequence[Sequence[Tokens]], Streams, Sequence[str]], list[np.ndarray]]


@dataclass(frozen=True)
class Candidate:
    """`tokens` lack the end token. `score` is a log-probability, or under consensus an agreement."""

    text: str
    tokens: tuple[int, ...]
    score: float
    confidence: float | None = None  # from 0 to 1, where the model has been calibrated
    blank: bool = False  # the picture shows no scene, and `text` says so


@dataclass
class FeatureCaptioner:
    """A subclass proposes candidates, and this reranks them as `search.consensus` asks.

    `video_ids`, where a method takes them, keep a video from retrieving its own captions.
    """

    network: nn.Module  # every tensor that the captioner computes with
    tokenizer: Vocabulary
    rarity: Rarity
    reranker: Reranker | None = None  # for `search.consensus: retrieved`

    @property
    def device(self) -> torch.device:
        return next(chain(self.network.parameters(), self.network.buffers())).device

    def propose(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        raise NotImplementedError

    def retrieved_agreement(
        self,
        sentences: Sequence[Sequence[Tokens]],
        streams: Streams,
        ids: Sequence[str],
        config: SearchConfig,
    ) -> list[np.ndarray]:
        if not self.reranker:
            raise LfanError(
                "search.consensus=retrieved needs a model trained with model.retrieval.neighbours, on a "
                "corpus with several captions for each entry. Set it to true or false."
            )
        return self.reranker(sentences, streams, ids)

    def voters(self, config: SearchConfig) -> int:
        """How many of a video's last candidates the others are compared with. 0 is all."""
        return 0

    @torch.no_grad()
    def rank(
        self, videos: Sequence[Mapping[str, Features]], config: SearchConfig, video_ids: Sequence[str] = ()
    ) -> list[list[Candidate]]:
        """Each video's distinct captions, best first."""
        self.network.eval()
        step = max(1, HYPOTHESES_AT_ONCE // (config.beam + config.samples))
        ranked: list[list[Candidate]] = []
        for first in range(0, len(videos), step):
            streams = to_device(stack_videos(videos[first : first + step]), self.device)
            ids = video_ids[first : first + step]
            groups = self.propose(streams, ids, config)
            if config.consensus:
                groups = self._rescored(groups, streams, ids, config)
            ranked += map(_distinct_best_first, groups)
        return ranked

    def _rescored(
        self, groups: list[list[Candidate]], streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        """Minimum Bayes risk. The end token counts as a word, so endings must agree too."""
        sentences = [[(*each.tokens, self.tokenizer.special_ids.end) for each in group] for group in groups]
        if config.consensus == "retrieved":
            scores = self.retrieved_agreement(sentences, streams, video_ids, config)
        else:
            scores = agreement(sentences, self.rarity, self.voters(config))
        # Agreement alone rewards common words in any order, so the decoder's probability is weighed in.
        return [
            [
                replace(each, score=100 * score * math.exp(min(each.score, 0)) ** config.fluency)
                for each, score in zip(group, of_group.tolist(), strict=True)
            ]
            for group, of_group in zip(groups, scores, strict=True)
        ]


@dataclass
class DecodingCaptioner(FeatureCaptioner):
    """Proposes the hypotheses of a search."""

    network: CaptioningModel

    def propose(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        special = self.tokenizer.special_ids

        def candidate(row: list[int], score: float) -> Candidate:
            tokens = tuple(token for token in row if token not in (special.end, special.pad))
            return Candidate(self.tokenizer.decode(tokens), tokens, score)

        with mixed_precision(config.mixed_precision, self.device):
            tokens, scores = search(self.network.decoder, self.network.encode(streams, video_ids), config)
        used = scores.isfinite()
        used[:, 0] = True
        return [
            list(map(candidate, rows[kept].tolist(), of_rows[kept].tolist()))
            for rows, of_rows, kept in zip(tokens.cpu(), scores.cpu(), used.cpu(), strict=True)
        ]

    def voters(self, config: SearchConfig) -> int:
        # Samples follow the model's distribution. A beam's near-copies would vote for each other.
        return config.samples


def _distinct_best_first(candidates: list[Candidate]) -> list[Candidate]:
    best: dict[str, Candidate] = {}
    for candidate in sorted(candidates, key=lambda each: each.score, reverse=True):
        best.setdefault(candidate.text, candidate)
    return list(best.values())
