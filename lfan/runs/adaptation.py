"""Going on from a whole model with other clips and other words: `start_from.adapt`."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from lfan.concepts.fitting import FIRST_WORD
from lfan.concepts.model import ConceptModel
from lfan.data.batches import stack_videos, to_device
from lfan.data.clips import Clip
from lfan.data.corpus import Corpus
from lfan.models.captioning import CaptioningModel
from lfan.retrieval.bank import Bank
from lfan.retrieval.model import RetrievingModel
from lfan.retrieval.profiles import Profiles
from lfan.runs.concept_data import encoded, pairs_of
from lfan.runs.description import ModelDescription
from lfan.runs.experiment import Experiment
from lfan.runs.saved_model import SavedModel
from lfan.runtime.errors import LfanError, some_of
from lfan.text.vocabulary import TextConfig, Vocabulary

INHERITED = "start/"  # before the ids of the start's entries, since unrelated clips often have the same names
TWIN_HANDICAP = 3.0  # off the logit of "Man", which starts as a copy of "man" and would tie with it
NEW_WORD_SPREAD = 0.7  # of a new word's embedding, relative to the old ones'


def adapted(
    donor: SavedModel, description: ModelDescription, experiment: Experiment, corpus: Corpus
) -> SavedModel:
    """The donor's words and entries keep their numbers, so all that it has learnt of them still holds."""
    assert experiment.start_from
    if donor.description.streams != description.streams:
        raise LfanError(
            f"{experiment.start_from.run} reads other features than these. Use the recipe in its model.json."
        )
    clips, bank = corpus.splits["train"], donor.bank
    vocabulary = _extended(donor.vocabulary, experiment.start_from.rename, clips, experiment.text)
    if bank and bank.profiles:
        ids, captions = [clip.video_id for clip in clips], [encoded(clip, vocabulary) for clip in clips]
        added = Profiles.of(captions, donor.rarity, first=len(bank.entries), shared_only=False)
        pictured = (*(INHERITED + name for name in bank.pictured), *ids) if bank.pictured else ()
        entries: dict[str, list[str]] = {
            name: [] for name in [*(INHERITED + it for it in bank.entries), *ids]
        }
        bank = Bank(entries, bank.profiles.joined(added), pictured)
    return SavedModel(description, vocabulary, donor.rarity, bank)


@torch.no_grad()
def inherit(network: CaptioningModel, donor: SavedModel, vocabulary: Vocabulary, corpus: Corpus) -> None:
    """Copy the donor's weights, and fill in the rows of the new words and the new entries."""
    own, known = network.state_dict(), len(donor.vocabulary)
    given = {name: tensor for name, tensor in donor.weights.items() if not name.startswith("objectives.")}
    # Its encoder, and the scaling of what that reads, mean nothing if it only ever learnt from text.
    if isinstance(network, ConceptModel) and not given["retrieved.from_frames.weight"].any():
        unused = ("encoder.", "inputs.", "retrieved.from_frames.")
        own, given = ({k: it for k, it in each.items() if not k.startswith(unused)} for each in (own, given))
    if unmatched := [name for name in {**own, **given} if not _fits(given.get(name), own.get(name))]:
        raise LfanError(
            f"These weights of {donor.folder} and this model don't match: {some_of(unmatched)}. With "
            "start_from.adapt, the `model` section must be that of its model.json."
        )
    twins = _twins(vocabulary, known)
    for name, tensor in given.items():
        if tensor.ndim == 0:
            own[name].copy_(tensor)
            continue
        own[name][: len(tensor)] = tensor
        if name.startswith("decoder.") and (len(tensor), len(own[name])) == (known, len(vocabulary)):
            own[name][known:] = _new_rows(tensor.float(), len(vocabulary) - known)
            own[name][list(twins)] = own[name][list(twins.values())] - TWIN_HANDICAP * (tensor.ndim == 1)
    _add_entries(network, vocabulary, corpus)


def _extended(
    old: Vocabulary, rename: Mapping[str, str], clips: Sequence[Clip], text: TextConfig
) -> Vocabulary:
    if unknown := [word for word in rename if word not in old.ids]:
        raise LfanError(f"start_from.rename: the model does not know {some_of(unknown)}. Take them out.")
    words = list(old.words)
    for word, name in rename.items():  # a name that the model has already changes places with the word
        words = [name if each == word else word if each == name else each for each in words]
    theirs = Vocabulary.build((caption for clip in clips for caption in clip.captions), text)
    return Vocabulary(list(dict.fromkeys([*words, *theirs.words])), theirs.splitter)


def _fits(given: Tensor | None, own: Tensor | None) -> bool:
    """Tables of words and of entries may have grown."""
    return (
        given is not None
        and own is not None
        and given.shape[1:] == own.shape[1:]
        and given.shape <= own.shape
    )


def _twins(vocabulary: Vocabulary, known: int) -> dict[int, int]:
    """For a new token, the old one that differs from it only in case."""
    plain = {number: token.lower() for token, number in vocabulary.ids.items() if number >= known}
    return {number: old for number, word in plain.items() if (old := vocabulary.ids.get(word, known)) < known}


def _new_rows(old: Tensor, count: int) -> Tensor:
    """A bias starts as an average word's. Embeddings are random, so that new words can be told apart."""
    spread = NEW_WORD_SPREAD * old.std(dim=0) if old.ndim > 1 else 0
    return old.mean(dim=0) + spread * torch.randn(count, *old.shape[1:])


def _add_entries(network: CaptioningModel, vocabulary: Vocabulary, corpus: Corpus) -> None:
    if isinstance(network, ConceptModel):
        pairs = pairs_of(corpus, network.concepts.config.stream, vocabulary)
        network.concepts.index.set_entries([pair.captions for pair in pairs], FIRST_WORD)
        network.concepts.index.set_pictures([pair.stream for pair in pairs])
    elif isinstance(network, RetrievingModel):
        index, clips = network.retrieval, corpus.splits["train"]
        for row, clip in enumerate(clips, start=len(index.keys) - len(clips)):
            streams = to_device(stack_videos([corpus.reader.read(clip.store_id)]), torch.device("cpu"))
            index.keys[row] = index(streams).query[0]
