"""A search's hypotheses as candidates, their consensus, and the corrections that come before them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from lfan.decoding.config import SearchConfig
from lfan.io.tensors import reading_arrays
from lfan.metrics.cider import Rarity, agreement
from lfan.ranking.profiles import Profiles
from lfan.text.echoes import echoes
from lfan.text.vocabulary import Vocabulary

VOCABULARY, RARITY = "vocabulary.json", "rarity.safetensors"
UNHEARD_OF = 0.01  # the agreement of a sentence that no entry has a phrase of, so that its words still count


@dataclass(frozen=True)
class Candidate:
    """`tokens` lack the end token. `score` is a log-probability, or under consensus an agreement."""

    text: str
    tokens: tuple[int, ...]
    score: float
    confidence: float | None = None  # from 0 to 1, where the model can tell
    # From a model that detects words: the share of people's captions of the video that would have each.
    word_shares: tuple[tuple[str, float], ...] = ()
    match: float | None = None  # from 0 to 1: how well its words match those
    nearest: tuple[int, ...] = ()  # the video's nearest entries, for `search.consensus: retrieved`


@dataclass(frozen=True)
class Ranker:
    vocabulary: Vocabulary
    rarity: Rarity
    profiles: Profiles

    def candidates(self, found: Mapping[str, np.ndarray]) -> list[list[Candidate]]:
        """For each video, from the arrays of `Network.find`."""
        videos = range(len(found["tokens"]))
        return [self._of_video({name: it[video].tolist() for name, it in found.items()}) for video in videos]

    def _of_video(self, found: Mapping[str, list]) -> list[Candidate]:
        special, candidates = self.vocabulary.special_ids, []
        shares = enumerate(found.get("word_shares", ()))
        detected = tuple((self.vocabulary.tokens[at], it) for at, it in shares if it and at not in special)
        nearest = tuple(found.get("nearest", ()))
        for at, (row, score) in enumerate(zip(found["tokens"], found["scores"], strict=True)):
            if at == 0 or math.isfinite(score):
                tokens = tuple(token for token in row if token not in (special.end, special.pad))
                confidence = round(found["confidence"][at], 3) if "confidence" in found else None
                match = found["match"][at] if "match" in found else None
                text = self.vocabulary.decode(tokens)
                candidates.append(Candidate(text, tokens, score, confidence, detected, match, nearest))
        return candidates

    def rescored(self, groups: Sequence[list[Candidate]], config: SearchConfig) -> list[list[Candidate]]:
        """Minimum Bayes risk. The end token counts as a word, so endings must agree too."""
        sentences = [[(*each.tokens, self.vocabulary.special_ids.end) for each in group] for group in groups]
        if config.consensus == "retrieved":
            nearest = zip(sentences, (group[0].nearest for group in groups), strict=True)
            scores = [self.profiles.scores(*pair, self.rarity) for pair in nearest]
        else:  # only samples vote, if there are any, since a beam's near-copies would vote for each other
            scores = agreement(sentences, self.rarity, config.samples)

        def weighed(candidate: Candidate, agreed: float) -> Candidate:
            if candidate.match is not None and config.consensus == "retrieved":
                agreed = (UNHEARD_OF + agreed) ** (1 - config.match) * candidate.match**config.match
            # Agreement alone rewards common words in any order, so the decoder's probability is weighed in.
            score = 100 * agreed * math.exp(min(candidate.score, 0)) ** config.fluency
            return replace(candidate, score=score if config.echoes else score / 2 ** echoes(candidate.text))

        return [list(map(weighed, group, it.tolist())) for group, it in zip(groups, scores, strict=True)]


def read_rarity(folder: Path) -> Rarity:
    with reading_arrays(folder / RARITY) as counts:
        return Rarity(counts["hashes"], counts["videos_with"], int(counts["videos"]))


def best_first(candidates: Sequence[Candidate], correction: str | None) -> list[Candidate]:
    """The distinct captions. A correction comes first, with the best one's score."""
    ordered = sorted(candidates, key=lambda each: each.score, reverse=True)
    best = {correction: Candidate(correction, (), ordered[0].score)} if correction else {}
    for candidate in ordered:
        best.setdefault(candidate.text, candidate)
    return list(best.values())
