"""Filling a concept model with all that is not learnt by gradient descent on captions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from lfan.kinds.concepts.alignment import align, whitening
from lfan.kinds.concepts.detector import Detector
from lfan.kinds.concepts.index import ConceptIndex, word_shares
from lfan.metrics.cider import Tokens
from lfan.structures import Stream

# The detector also practises with this many of a clip's nearest entries hidden. So it learns to go by the
# picture itself where the corpus has nothing like it.
HIDDEN = (0, 4, 24, 160)
PARTS, PAIRS_AT_ONCE, FEWEST_TO_ALIGN = 3, 32, 500
EMBEDDING_SCALE = 0.06


class Pair(NamedTuple):
    video_id: str
    stream: Stream  # a batch of one
    captions: Sequence[Tokens]


def learn_from_pairs(index: ConceptIndex, detector: Detector, pairs: Sequence[Pair], aligned: bool) -> None:
    """The detector practises on each clip with maps that were learnt without it, as they will be in use."""
    examples: list[tuple[Tensor, Tensor]] = []
    index.set_pictures([pair.stream for pair in pairs])
    evening = whitening(F.normalize(index.entry_keys(torch.arange(len(index.entry_words)))))

    def learn_maps(some: Sequence[Pair]) -> None:
        maps = torch.eye(len(evening)), torch.eye(len(evening))
        if aligned and len(pairs) >= FEWEST_TO_ALIGN:
            keys = F.normalize(
                index.entry_keys(index.corpus.numbers_of([it.video_id for it in some], evening.device))
            )
            maps = align(torch.cat([index.query(pair.stream) for pair in some]), keys @ evening)
        index.set_maps(maps[0], evening @ maps[1])

    for part in range(PARTS):
        learn_maps([pair for number, pair in enumerate(pairs) if number % PARTS != part])
        examples += _examples(index, detector, pairs[part::PARTS])
    learn_maps(pairs)
    with torch.enable_grad():
        detector.fit(examples)


def _examples(
    index: ConceptIndex, detector: Detector, pairs: Sequence[Pair]
) -> Iterator[tuple[Tensor, Tensor]]:
    batches = max(len(HIDDEN), len(pairs) // PAIRS_AT_ONCE)
    for number in range(min(batches, len(pairs))):
        some = pairs[number::batches]
        values, mask = (
            pad_sequence([getattr(it.stream, name)[0] for it in some], batch_first=True)
            for name in ("values", "mask")
        )
        likeness = index(Stream(values, mask), [pair.video_id for pair in some])
        truth = torch.zeros_like(likeness.words)
        for row, pair in zip(truth, some, strict=True):
            row.scatter_(0, *word_shares(pair.captions))
        words, evidence = detector.shortlist(index, likeness, HIDDEN[number % len(HIDDEN)])
        yield evidence, truth.gather(1, words)


def seed_embedding(embedding: Tensor, keys: Tensor) -> None:
    """Words start as their keys' principal components, so that a rare one starts near its like."""
    components = torch.linalg.svd(keys, full_matrices=False).U[:, : embedding.shape[1]]
    count = components.shape[1]
    embedding[:, :count] = EMBEDDING_SCALE * count**0.5 * F.normalize(components)
