"""Captioners that retrieve: one that helps a decoder, and one that answers with its corpus's own captions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
from torch import nn

from lfan.decoding.captioner import Candidate, DecodingCaptioner, FeatureCaptioner
from lfan.decoding.search import SearchConfig
from lfan.metrics.cider import Rarity, Tokens
from lfan.models.captioning import ModelConfig
from lfan.retrieval.bank import Bank
from lfan.retrieval.index import RetrievalConfig, RetrievalIndex
from lfan.retrieval.model import RetrievingModel
from lfan.retrieval.profiles import Profiles
from lfan.structures import Streams, StreamShape
from lfan.text.vocabulary import Vocabulary


@dataclass
class RetrievalCaptioner(FeatureCaptioner):
    """Proposes the nearest entries' captions, each scored by its entry's similarity. It learns nothing."""

    tokenizer: Vocabulary
    captions: Sequence[Sequence[str]] = field(kw_only=True)  # by entry

    def propose(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        def candidate(caption: str, score: float) -> Candidate:
            splitter, tokens = self.tokenizer.splitter, self.tokenizer.encode(caption, config.max_tokens)
            return Candidate(
                splitter.join(splitter.split(caption)[: config.max_tokens]), (*tokens[:-1],), score
            )

        index = index_of(self)
        assert index
        similarities, entries = index.nearest(index(streams, video_ids))
        return [
            [
                candidate(text, score)
                for at, score in zip(*of_video, strict=True)
                for text in self.captions[at]
            ]
            for of_video in zip(entries.tolist(), similarities.tolist(), strict=True)
        ]


def retrieving_captioner(
    config: RetrievalConfig,
    model: ModelConfig | None,
    streams: Mapping[str, StreamShape],
    bank: Bank,
    vocabulary: Vocabulary,
    rarity: Rarity,
) -> FeatureCaptioner:
    """With random weights and empty keys. With no `model`, it only retrieves."""
    index, reranker = RetrievalIndex(config, streams[config.stream].width, bank.entries), None
    if config.neighbours and bank.profiles and len(bank.profiles.keys):
        reranker = partial(_agreement_with_neighbours, index, bank.profiles, rarity)
    if model is None:
        network = nn.ModuleDict({"retrieval": index})
        return RetrievalCaptioner(network, vocabulary, rarity, reranker, captions=list(bank.entries.values()))
    joined = RetrievingModel(model, index, streams, len(vocabulary), vocabulary.special_ids)
    return DecodingCaptioner(joined, vocabulary, rarity, reranker)


def index_of(captioner: FeatureCaptioner) -> RetrievalIndex | None:
    return getattr(captioner.network, "retrieval", None)


def _agreement_with_neighbours(
    index: RetrievalIndex,
    profiles: Profiles,
    rarity: Rarity,
    sentences: Sequence[Sequence[Tokens]],
    streams: Streams,
    video_ids: Sequence[str],
) -> list[np.ndarray]:
    _, nearest = index.nearest(index(streams, video_ids))
    return [profiles.scores(*pair, rarity) for pair in zip(sentences, nearest.tolist(), strict=True)]
