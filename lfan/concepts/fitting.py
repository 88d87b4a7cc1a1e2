"""Filling a concept model with all that is not learnt by gradient descent on captions."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.concepts.index import word_shares
from lfan.concepts.model import ConceptFinder, ConceptModel
from lfan.metrics.cider import Tokens
from lfan.structures import Stream
from lfan.text.vocabulary import SPECIAL_TOKENS

FIRST_WORD = len(SPECIAL_TOKENS)
# The detector also practises with this many of a clip's nearest entries hidden. So it learns to go by the
# picture itself where the corpus has nothing like it.
HIDDEN = (0, 4, 24, 160)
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
    finder.index.set_pictures([pair.stream for pair in pairs], centre=True)
    examples = list(_examples(finder, pairs))
    with torch.enable_grad():
        finder.detector.fit(examples)
    _seed_embedding(model.decoder.embedding.weight[FIRST_WORD:], finder.index.tables.words[FIRST_WORD:])


def _examples(finder: ConceptFinder, pairs: Sequence[Pair]) -> Iterator[tuple[Tensor, Tensor]]:
    for number, pair in enumerate(pairs):
        likeness, truth = finder.index(pair.stream, [pair.video_id]), torch.zeros(len(finder.index.word_keys))
        used, shares = word_shares(pair.captions, FIRST_WORD)
        truth[used] = shares
        words, evidence = finder.detector.shortlist(finder.index, likeness, HIDDEN[number % len(HIDDEN)])
        yield evidence, truth[words]


def _seed_embedding(embedding: Tensor, keys: Tensor) -> None:
    """Words start as their keys' principal components, so that a rare one starts near its like."""
    components = torch.linalg.svd(keys, full_matrices=False).U[:, : embedding.shape[1]]
    count = components.shape[1]
    embedding[:, :count] = EMBEDDING_SCALE * count**0.5 * F.normalize(components)
