"""Finding the words that a user writes in place of a model's own: "operator" for "man", "colour" for "color".

Such a word takes over the old one's token, and with it all that the model knows of its meaning and use.
"""

from collections import Counter
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from lfan.data.batches import stack_videos, to_device
from lfan.data.clips import Clip
from lfan.data.sampling import spread
from lfan.models.captioning import CaptioningModel
from lfan.store.features import FeatureReader
from lfan.text.splitting import JOINED, Splitter
from lfan.text.vocabulary import Vocabulary

CLIPS, CAPTIONS_PER_CLIP = 300, 8
ROUNDS = 4  # each renaming mends the context in which the model reads the next
FEWEST_USES = 2
# The model must miss its own word: it would have used it this often, and the user never does.
EXPECTED_USES = 3.0
LEAST_CHANCE, LEAD = 0.04, 10  # of the old word where the user's stands, and its factor over the user's


def find_house_terms(
    network: CaptioningModel,
    vocabulary: Vocabulary,
    splitter: Splitter,
    clips: Sequence[Clip],
    reader: FeatureReader,
    max_tokens: int,
) -> dict[str, str]:
    """By the model's word, the user's."""
    used = {word for clip in clips for caption in clip.captions for word in splitter.split(caption)}
    unused = torch.tensor([token in vocabulary.ids and token not in used for token in vocabulary.tokens])
    sample = [
        (clip, [splitter.split(text)[:max_tokens] for text in spread(clip.captions, CAPTIONS_PER_CLIP)])
        for clip in spread(clips, CLIPS)
    ]
    uses = Counter(word for _, captions in sample for caption in captions for word in caption)
    words = [
        word for word, count in uses.most_common() if count >= FEWEST_USES and not word.startswith(JOINED)
    ]
    renamed: dict[str, str] = {}
    for _ in range(ROUNDS if words else 0):
        ids = vocabulary.ids | {new: vocabulary.ids[old] for old, new in renamed.items()}
        sums, expected = _predictions(network, vocabulary, ids, sample, words, reader)
        chances = sums / torch.tensor([uses[word] for word in words])[:, None]
        own = torch.stack(
            [
                row[ids[word]] if word in ids else row.new_zeros(())
                for word, row in zip(words, chances, strict=True)
            ]
        )
        eligible = (
            unused & (expected >= EXPECTED_USES) & (chances >= (LEAD * own).clamp(min=LEAST_CHANCE)[:, None])
        )
        eligible[[word in renamed.values() for word in words]] = False
        if not (found := _best_pairs(sums * eligible)):
            break
        for row, column in found:
            renamed[vocabulary.tokens[column]], unused[column] = words[row], False
    return renamed


@torch.no_grad()
def _predictions(
    network: CaptioningModel,
    vocabulary: Vocabulary,
    ids: Mapping[str, int],
    sample: Sequence[tuple[Clip, list[list[str]]]],
    words: Sequence[str],
    reader: FeatureReader,
) -> tuple[Tensor, Tensor]:
    """The model's probabilities, summed over the places of each of `words` [words, V], and over all [V]."""
    rows, special = {word: row for row, word in enumerate(words)}, vocabulary.special_ids
    sums = torch.zeros(len(words) + 1, len(vocabulary))
    for clip, captions in sample:
        if not (tokens := [word for caption in captions for word in caption]):
            continue
        targets = [
            torch.tensor([ids.get(word, special.unknown) for word in it], dtype=torch.long) for it in captions
        ]
        streams = to_device(stack_videos([reader.read(clip.store_id)]), torch.device("cpu"))
        logits = network(streams, pad_sequence(targets, batch_first=True, padding_value=special.pad)[None])
        sums.index_add_(
            0, torch.tensor([rows.get(word, len(words)) for word in tokens]), logits.softmax(dim=-1)
        )
    return sums[:-1], sums.sum(dim=0)


def _best_pairs(evidence: Tensor) -> list[tuple[int, int]]:
    """The rows and columns that are each other's best."""
    best, columns = evidence.max(dim=1)
    rows = evidence.argmax(dim=0)
    return [
        (row, column) for row, column in enumerate(columns.tolist()) if best[row] > 0 and rows[column] == row
    ]
