"""A captioner that judges its sentences by the words that it detected, and knows when it doesn't know."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lfan.concepts.model import ConceptModel
from lfan.decoding.captioner import Candidate, DecodingCaptioner
from lfan.decoding.config import SearchConfig
from lfan.metrics.cider import Tokens
from lfan.retrieval.profiles import Profiles
from lfan.structures import Streams

UNHEARD_OF = 0.01  # the agreement of a sentence that no entry has a phrase of, so that its words still count


@dataclass
class ConceptCaptioner(DecodingCaptioner):
    network: ConceptModel
    profiles: Profiles = field(kw_only=True)

    def propose(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        groups, finder = super().propose(streams, video_ids, config), self.network.concepts
        if finder.config.confidence:
            groups = list(map(self._with_confidence, groups, finder(streams, video_ids)[1].mentions))
        return [
            [Candidate(blank, (), 0.0, blank=True)] if blank else group
            for group, blank in zip(groups, finder.blanks(streams), strict=True)
        ]

    def retrieved_agreement(
        self,
        sentences: Sequence[Sequence[Tokens]],
        streams: Streams,
        ids: Sequence[str],
        config: SearchConfig,
    ) -> list[np.ndarray]:
        """With the phrases of the nearest entries, and, by `search.match`, with the clip's own words."""
        finder, agreements = self.network.concepts, []
        likeness, detected = finder(streams, ids)
        count = min(finder.config.neighbours, likeness.pictures.shape[1] - 1)
        nearest = [likeness.texts.topk(count).indices]
        nearest.append(finder.index.tables.pictured[likeness.pictures.topk(count).indices])
        for group, entries, shares in zip(
            sentences, torch.cat(nearest, 1).tolist(), detected.shares, strict=True
        ):
            words, weights = self._weighed(group)
            wanted = shares * finder.index.tables.rarities
            match = (weights * wanted[words]).sum(dim=1) / (weights.norm(dim=1) * wanted.norm()).clamp(
                min=1e-9
            )
            phrases = UNHEARD_OF + self.profiles.scores(group, entries, self.rarity)
            agreements.append(phrases ** (1 - config.match) * match.cpu().numpy() ** config.match)
        return agreements

    def _with_confidence(self, group: list[Candidate], mentions: Tensor) -> list[Candidate]:
        """The share of a caption's words, weighted by rarity, that people are expected to use of the clip."""
        words, weights = self._weighed([each.tokens for each in group])
        expected = (weights * mentions[words]).sum(dim=1) / weights.sum(dim=1).clamp(min=1e-9)
        return [
            replace(each, confidence=round(it, 3)) for each, it in zip(group, expected.tolist(), strict=True)
        ]

    def _weighed(self, sentences: Sequence[Tokens]) -> tuple[Tensor, Tensor]:
        """Each sentence's distinct words [C, L], and their rarities, which are zero for padding."""
        special = self.tokenizer.special_ids
        rows = [torch.tensor(sorted({*each, special.pad} - {special.end})) for each in sentences]
        words = pad_sequence(rows, batch_first=True, padding_value=special.pad).to(self.device)
        return words, self.network.concepts.index.tables.rarities[words] * (words != special.pad)
