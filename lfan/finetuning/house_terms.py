"""Finding the words that a user writes in place of a model's own: "operator" for "man", "colour" for "color".

Such a word takes over the old one's token, and with it all that the model knows of its meaning and use.
"""

import sys
from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lfan.data.batches import stack_videos, to_device
from lfan.data.clips import Clip
from lfan.data.sampling import spread
from lfan.features.store.features import FeatureReader
from lfan.kinds import Network
from lfan.text.splitting import JOINED
from lfan.text.vocabulary import TextConfig

CLIPS, CAPTIONS_PER_CLIP = 300, 8
ROUNDS = 4  # each pairs the words anew, in the context that the last has mended
FEWEST_CLIPS = 3  # that have the user's word
# The model must miss its own word: it would have used it this often, and the user never does.
EXPECTED_USES = 3.0
# In log-likelihood, how much better the model's word must fit where the user's stands: in all, and per use.
LEAST_GAIN, LEAST_MEAN_GAIN = 6.0, 1.5
FLOOR = 1e-3  # under a probability; it is also that of a word that the model lacks


def find_house_terms(
    network: Network, config: TextConfig, clips: Sequence[Clip], reader: FeatureReader
) -> dict[str, str]:
    """By the model's word, the user's."""
    vocabulary = network.vocabulary
    limit = min(config.max_tokens, getattr(network.config.decoder, "max_positions", sys.maxsize) - 1)
    used = {word for clip in clips for caption in clip.captions for word in config.split(caption)}
    unused = torch.tensor([token in vocabulary.ids and token not in used for token in vocabulary.tokens])
    sample = [
        (clip, [config.split(text)[:limit] for text in spread(clip.captions, CAPTIONS_PER_CLIP)])
        for clip in spread(clips, CLIPS)
    ]
    uses = Counter(word for _, captions in sample for caption in captions for word in caption)
    holders = Counter(word for _, captions in sample for word in {it for each in captions for it in each})
    words = [word for word in uses if holders[word] >= FEWEST_CLIPS and not word.startswith(JOINED)]
    renamed: dict[str, str] = {}
    for _ in range(ROUNDS if words else 0):
        ids = vocabulary.ids | {new: vocabulary.ids[old] for old, new in renamed.items()}
        fits, expected = _predictions(network, ids, sample, words, reader)
        gains = torch.zeros_like(fits)
        for word, fit, gain in zip(words, fits, gains, strict=True):
            gain += fit - (fit[vocabulary.ids[word]] if word in vocabulary.ids else 0)
            gain *= gain >= max(LEAST_GAIN, LEAST_MEAN_GAIN * uses[word])
        gains *= unused & (expected >= EXPECTED_USES)
        pairs = zip(*linear_sum_assignment(gains.numpy(), maximize=True), strict=True)
        found = {vocabulary.tokens[column]: words[row] for row, column in pairs if gains[row, column] > 0}
        if found == renamed:
            break
        renamed = found
    return renamed


@torch.no_grad()
def _predictions(
    network: Network,
    ids: Mapping[str, int],
    sample: Sequence[tuple[Clip, list[list[str]]]],
    words: Sequence[str],
    reader: FeatureReader,
) -> tuple[Tensor, Tensor]:
    """Log-probabilities summed over the places of each of `words` [words, V], and expected uses [V]."""
    vocabulary = network.vocabulary
    rows, special = {word: row for row, word in enumerate(words)}, vocabulary.special_ids
    sums, expected = torch.zeros(len(words) + 1, len(vocabulary)), torch.zeros(len(vocabulary))
    for clip, captions in sample:
        if not (tokens := [word for caption in captions for word in caption]):
            continue
        targets = [
            torch.tensor([ids.get(word, special.unknown) for word in it], dtype=torch.long) for it in captions
        ]
        streams = to_device(stack_videos([reader.read(clip.store_id)]), torch.device("cpu"))
        logits = network(streams, pad_sequence(targets, batch_first=True, padding_value=special.pad)[None])
        chances, places = logits.softmax(dim=-1), torch.tensor([rows.get(it, len(words)) for it in tokens])
        sums.index_add_(0, places, (chances / FLOOR).log1p())
        expected += chances.sum(dim=0)
    return sums[:-1], expected
