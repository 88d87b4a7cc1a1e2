"""The model with which training begins."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from lfan.checkpoint.description import Description
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.terms import OWN_DATA, public_name, sources_of
from lfan.data.clips import Clip
from lfan.data.manifest import Dataset
from lfan.data.plan import DataPlan
from lfan.kinds import Network
from lfan.kinds.corpus import CaptionCorpus
from lfan.kinds.corpus.entries import embed_groups
from lfan.kinds.material import Material
from lfan.metrics.cider import Rarity
from lfan.ranking.profiles import Profiles
from lfan.runtime.errors import LfanError, some_of
from lfan.text.vocabulary import Vocabulary
from lfan.text.word_vectors import load_word_vectors, locate_word_vectors
from lfan.training.adaptation import adapted, inherit
from lfan.training.experiment import Experiment
from lfan.training.learner import Learner
from lfan.training.lessons import log_frequencies
from lfan.training.objectives.base import Task
from lfan.training.objectives.table import OBJECTIVES
from lfan.training.start_from import copy_parts


class Beginning(NamedTuple):
    checkpoint: Checkpoint  # all of the model folder but the weights
    network: Network
    learner: Learner | None  # the network with its objectives; None without a decoder to train


def random_model(experiment: Experiment, dataset: Dataset) -> Beginning:
    new = _without_weights(experiment, dataset)
    torch.manual_seed(experiment.seed)
    network = new.random_network()
    if not experiment.model.decoder:
        return Beginning(new, network, learner=None)
    if revision := getattr(network.decoder, "revision", None):
        vocabulary = Vocabulary(new.vocabulary.words, new.vocabulary.splitter.at_revision(revision))
        description = new.description.model_copy(update={"model": experiment.model.at_revision(revision)})
        new = replace(new, description=description, vocabulary=vocabulary)
    task = Task(
        network.encoder.widths, new.vocabulary, new.description.glosses, experiment.search, new.rarity
    )
    return Beginning(new, network, Learner(network, experiment.objectives, task, experiment.training))


@torch.no_grad()
def initialise(model: Beginning, experiment: Experiment, dataset: Dataset, root: Path) -> None:
    """Give a random model all that comes from the data, the word vectors and `start_from`."""
    network, text, start = model.network, experiment.text, experiment.start_from
    material = _material(network, experiment, dataset)
    if start and start.adapt:
        network.inputs.fit(material.sample())
        inherit(network, Checkpoint.read(start.folder))
        network.adapt(material)
        return
    network.fit(material)
    if not model.learner:
        return
    lessons = lesson_clips(experiment, dataset)
    network.decoder.seed_prior(log_frequencies(lessons, network.vocabulary, text.max_tokens))
    network.inputs.fit(material.sample())
    if text.word_vectors:
        path, width = locate_word_vectors(text.word_vectors, root), network.decoder.embedding.embedding_dim
        network.decoder.seed_embedding(load_word_vectors(path, network.vocabulary, width))
    if start:
        copy_parts(start, model.checkpoint, model.learner)


def lesson_clips(experiment: Experiment, dataset: Dataset | DataPlan) -> list[Clip]:
    return dataset.entries if experiment.caption_corpus.text_only else dataset.splits["train"]


def _material(network: Network, experiment: Experiment, dataset: Dataset) -> Material:
    def embed(groups: Sequence[Sequence[str]]) -> Tensor:
        stream = network.settings.text_stream
        assert experiment.recipe and stream, "a kind that embeds text names its `text_stream`"
        keys = embed_groups(groups, experiment.caption_corpus, experiment.recipe, stream, experiment.device)
        if (shape := network.streams[stream]).width != keys.shape[1] or shape.kind != "frames":
            raise LfanError(
                f"model.{experiment.model.kind_name}.stream: {stream!r} has features of {shape}, but its "
                f"recipe's model embeds text {keys.shape[1]} wide. Name the model that made the features."
            )
        return keys

    return Material(dataset.splits["train"], dataset.entries, dataset.reader, embed)


def _without_weights(experiment: Experiment, dataset: Dataset) -> Checkpoint:
    model, text, clips, entries = experiment.model, experiment.text, dataset.splits["train"], dataset.entries
    description = Description(
        recipe=experiment.recipe,
        weights_digests=dataset.weights,
        streams={name: each.shape for name, each in dataset.reader.read(clips[0].store_id).items()},
        model=model,
        search=experiment.search,
        glosses=_glosses(experiment, clips),
        made_from=_made_from(experiment),
    )
    if (start := experiment.start_from) and start.adapt:
        return adapted(start, description, clips, text)

    # A model that can learn from text keeps the corpus's language when it goes on to paired clips.
    language = entries if entries and (model.settings.learns_from_text or not model.decoder) else clips
    text = text.at_revision(getattr(model.decoder, "revision", None))
    vocabulary = Vocabulary.build((caption for clip in language for caption in clip.captions), text)

    def encoded(clips: Sequence[Clip]) -> list[list[list[int]]]:
        return [[vocabulary.encode(caption, text.max_tokens) for caption in clip.captions] for clip in clips]

    documents = encoded(language)
    rarity = Rarity.of(documents, model.kind.gram_orders)
    if not entries:
        return Checkpoint(description, vocabulary, rarity)
    corpus = CaptionCorpus(
        {entry.video_id: [] if model.decoder else entry.captions for entry in entries},
        Profiles.of(documents if language is entries else encoded(entries), rarity).above(
            model.kind.faintest_phrase
        ),
        pictured=tuple(clip.video_id for clip in clips) if model.kind.corpus_has_clips else (),
    )
    return Checkpoint(description, vocabulary, rarity, corpus)


def _made_from(experiment: Experiment) -> tuple[str, ...]:
    text, start, teacher = experiment.text, experiment.start_from, experiment.data.teacher
    models = [start and str(start.folder), teacher]
    files = [
        text.word_vectors and Path(text.word_vectors).name,
        text.wordpiece_model if text.tokens == "wordpiece" else None,
    ]
    inherited = [source for model in models if model for source in sources_of(model)]
    return tuple(dict.fromkeys([*inherited, *(public_name(file) for file in files if file), OWN_DATA]))


def _glosses(experiment: Experiment, clips: Sequence[Clip]) -> tuple[str, ...]:
    if not (needing := [name for name in experiment.objectives.active() if OBJECTIVES[name].needs_glosses]):
        return ()
    if unlabelled := [clip.video_id for clip in clips if not clip.glosses]:
        raise LfanError(
            f"objectives.{needing[0]} needs glosses, and {some_of(unlabelled)} have none. Add a gloss column."
        )
    return tuple(sorted({gloss for clip in clips for gloss in clip.glosses}))
