"""Filling a concept model with all that is not learnt by gradient descent on captions."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F
from torch.nn.utils.rnn import pad_sequence

from lfan.concepts.alignment import align, whitening
from lfan.concepts.index import word_shares
from lfan.concepts.model import ConceptFinder, ConceptModel
from lfan.metrics.cider import Tokens
from lfan.structures import Stream
from lfan.text.vocabulary import SPECIAL_TOKENS

FIRST_WORD = len(SPECIAL_TOKENS)
# The detector also practises with this many of a clip's nearest entries hidden. So it learns to go by the
# picture itself where the corpus has nothing like it.
HIDDEN = (0, 4, 24, 160)
PARTS, PAIRS_AT_ONCE, FEWEST_TO_ALIGN = 3, 32, 500
EMBEDDING_SCALE = 0.06


class Pair(NamedTuple):
    video_id: str
    stream: Stream  # a batch of one
    captions: Sequence[Tokens]


@torch.no_grad()
def fill(
    model: ConceptModel,
    words: Sequence[str],
    entries: Sequence[Sequence[Tokens]],
    pairs: Sequence[Pair],
    embed: Callable[[Sequence[str]], Tensor],
) -> None:
    """`words` are the vocabulary's, and `embed` turns texts into the stream's space."""
    finder, config = model.concepts, model.concepts.config
    finder.index.set_words(embed([config.prompt.format(word) for word in words]), FIRST_WORD)
    if config.blanks:
        finder.set_blanks(embed([prompt for prompts in config.blanks.values() for prompt in prompts]))
    finder.index.set_entries(entries, FIRST_WORD)
    learn_from_pairs(finder, pairs)
    _seed_embedding(model.decoder.embedding.weight[FIRST_WORD:], finder.index.tables.words[FIRST_WORD:])


@torch.no_grad()
def learn_from_pairs(finder: ConceptFinder, pairs: Sequence[Pair]) -> None:
    """The detector practises on each clip with maps that were learnt without it, as they will be in use."""
    index, examples = finder.index, list[tuple[Tensor, Tensor]]()
    index.set_pictures([pair.stream for pair in pairs])
    evening = whitening(F.normalize(index.entry_keys(torch.arange(len(index.entry_words)))))

    def learn_maps(some: Sequence[Pair]) -> None:
        maps = torch.eye(len(evening)), torch.eye(len(evening))
        if finder.config.align and len(pairs) >= FEWEST_TO_ALIGN:
            keys = F.normalize(index.entry_keys(index.entries_of([pair.video_id for pair in some])))
            maps = align(torch.cat([index.query(pair.stream) for pair in some]), keys @ evening)
        index.set_maps(maps[0], evening @ maps[1])

    for part in range(PARTS):
        learn_maps([pair for number, pair in enumerate(pairs) if number % PARTS != part])
        examples += _examples(finder, pairs[part::PARTS])
    learn_maps(pairs)
    with torch.enable_grad():
        finder.detector.fit(examples)


def _examples(finder: ConceptFinder, pairs: Sequence[Pair]) -> Iterator[tuple[Tensor, Tensor]]:
    batches = max(len(HIDDEN), len(pairs) // PAIRS_AT_ONCE)
    for number in range(min(batches, len(pairs))):
        some = pairs[number::batches]
        values, mask = (
            pad_sequence([getattr(it.stream, name)[0] for it in some], batch_first=True)
            for name in ("values", "mask")
        )
        likeness = finder.index(Stream(values, mask), [pair.video_id for pair in some])
        truth = torch.zeros_like(likeness.words)
        for row, pair in zip(truth, some, strict=True):
            row.scatter_(0, *word_shares(pair.captions, FIRST_WORD))
        words, evidence = finder.detector.shortlist(finder.index, likeness, HIDDEN[number % len(HIDDEN)])
        yield evidence, truth.gather(1, words)


def _seed_embedding(embedding: Tensor, keys: Tensor) -> None:
    """Words start as their keys' principal components, so that a rare one starts near its like."""
    components = torch.linalg.svd(keys, full_matrices=False).U[:, : embedding.shape[1]]
    count = components.shape[1]
    embedding[:, :count] = EMBEDDING_SCALE * count**0.5 * F.normalize(components)
