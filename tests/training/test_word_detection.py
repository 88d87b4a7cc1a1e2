from types import SimpleNamespace

import torch

from lfan.structures import Encoded, EncodedWidths, Memory, Tracks
from lfan.text.vocabulary import Vocabulary
from lfan.training.objectives.word_detection import WordDetection
from tests.builders import END, UNKNOWN


def loss_of(entries, mask, references, tracks=None):
    """Each channel of an entry [K, 7] is the logit of one token."""
    widths = EncodedWidths(7, {"nodes": 7}, 7, 7 if tracks else None)
    task = SimpleNamespace(widths=widths, tokenizer=Vocabulary(["cat", "dog", "pan"]))
    objective = WordDetection(WordDetection.Config(), task)
    for head in objective.heads:
        head.weight.data, head.bias.data = torch.eye(7), torch.zeros(7)
    memory = Memory(entries[None], torch.tensor([mask]))
    batch = SimpleNamespace(references=[references], targets=entries)
    return objective(None, Encoded(entries[:1], {"nodes": memory}, memory, tracks), batch)


def test_one_entry_is_enough_to_show_a_word_however_often_the_captions_use_it():
    cat, dog, pan = 30 * torch.eye(7)[4:]
    references = [[4, 4, 5, END], [4, UNKNOWN, END]]
    least = torch.tensor(2.0).log()  # the entropy of two words
    torch.testing.assert_close(loss_of(torch.stack([cat, dog, pan]), [True, True, False], references), least)
    assert loss_of(torch.stack([cat, dog, pan]), [True, False, True], references) > 10


def test_tracks_must_show_the_words_too_unless_there_are_none():
    cat, _, pan = 30 * torch.eye(7)[4:]

    def with_track(values, seen):
        tracks = Tracks(values.view(1, 1, 1, 7), torch.full((1, 1, 1), seen), torch.zeros(1, 1, 1, 4))
        return loss_of(cat[None], [True], [[4, END]], tracks)

    assert with_track(cat, True) < 1e-3
    assert with_track(pan, True) > 10
    assert with_track(pan, False) < 1e-3
