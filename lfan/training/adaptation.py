"""Going on from a whole model with other clips and other words: `start_from.adapt`."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from lfan.checkpoint.description import Description
from lfan.checkpoint.model_folder import Checkpoint
from lfan.data.clips import Clip
from lfan.kinds import Network
from lfan.kinds.corpus import WHOLE_CAPTION
from lfan.runtime.errors import LfanError, some_of
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.training.start_from import StartConfig

TWIN_HANDICAP = 3.0  # off the logit of "Man", which starts as a copy of "man" and would tie with it
NEW_WORD_SPREAD = 0.7  # of a new word's embedding, relative to the old ones'


def adapted(
    start: StartConfig, description: Description, clips: Sequence[Clip], text: TextConfig
) -> Checkpoint:
    """The donor's words and entries keep their numbers, so all that it has learnt of them still holds."""
    donor = Checkpoint.read(start.folder)
    if donor.description.streams != description.streams:
        raise LfanError(f"{start.run} reads other features than these. Use the recipe in its model.json.")
    vocabulary, corpus = _extended(donor.vocabulary, start.rename, clips, text), donor.corpus
    if corpus:
        captions = [[vocabulary.encode(each, WHOLE_CAPTION) for each in clip.captions] for clip in clips]
        corpus = corpus.extended([clip.video_id for clip in clips], captions, donor.rarity)
    return Checkpoint(description, vocabulary, donor.rarity, corpus, corrections=donor.corrections)


def inherit(network: Network, donor: Checkpoint) -> None:
    """Copy the donor's weights, and fill in the rows of the new words."""
    if not donor.weights:  # a published model, to which only corrections were added
        return
    vocabulary, known = network.vocabulary, len(donor.vocabulary)
    unused = network.untrained(donor.weights) if network.config.kind is donor.description.model.kind else ()
    own, given = (
        {name: tensor for name, tensor in weights.items() if not name.startswith(unused)}
        for weights in (network.state_dict(), donor.own_weights())
    )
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
