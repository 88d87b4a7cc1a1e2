"""The model with which training begins."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch

from lfan.concepts.model import ConceptModel
from lfan.data.batches import stack_videos, to_device
from lfan.data.clips import Clip
from lfan.data.corpus import Corpus
from lfan.decoding.captioner import DecodingCaptioner, FeatureCaptioner
from lfan.metrics import cider
from lfan.metrics.cider import Rarity
from lfan.retrieval import profiles
from lfan.retrieval.bank import Bank
from lfan.retrieval.caption_corpus import embed_entries
from lfan.retrieval.captioner import index_of
from lfan.runs.adaptation import adapted, inherit
from lfan.runs.building import build_captioner
from lfan.runs.concept_data import fill_concepts
from lfan.runs.description import ModelDescription
from lfan.runs.experiment import Experiment
from lfan.runs.saved_model import SavedModel
from lfan.runs.start_from import copy_parts
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError, some_of
from lfan.structures import Streams, StreamShape
from lfan.text.vocabulary import Vocabulary
from lfan.text.word_vectors import load_word_vectors, locate_word_vectors
from lfan.training.learner import Learner
from lfan.training.lessons import log_frequencies
from lfan.training.objectives.base import Task
from lfan.training.objectives.table import OBJECTIVES

CLIPS_FOR_STATISTICS = 1000
FAINTEST_PHRASE = 0.04  # fainter ones are half of a concept model's profiles, and change no ranking much


@dataclass(frozen=True)
class NewModel:
    saved: SavedModel  # all of the model folder but the weights
    captioner: FeatureCaptioner
    learner: Learner | None  # holds the captioner's network; None if that only retrieves


def random_model(experiment: Experiment, corpus: Corpus) -> NewModel:
    saved = _without_weights(experiment, corpus)
    torch.manual_seed(experiment.seed)
    captioner = build_captioner(saved)
    if not isinstance(captioner, DecodingCaptioner):
        return NewModel(saved, captioner, learner=None)
    network = captioner.network
    if revision := getattr(network.decoder, "revision", None):
        vocabulary = Vocabulary(saved.vocabulary.words, saved.vocabulary.splitter.at_revision(revision))
        description = saved.description.model_copy(update={"model": experiment.model.at_revision(revision)})
        saved = replace(saved, description=description, vocabulary=vocabulary)
    task = Task(
        network.encoder.widths, saved.vocabulary, saved.description.glosses, experiment.search, saved.rarity
    )
    return NewModel(saved, captioner, Learner(network, experiment.objectives, task, experiment.training))


def initialise(model: NewModel, experiment: Experiment, corpus: Corpus, root: Path) -> None:
    """Give a random model all that comes from the data, the word vectors and `start_from`."""
    clips, text = corpus.splits["train"], experiment.text

    def videos() -> Iterator[Streams]:
        for clip in clips[:: math.ceil(len(clips) / CLIPS_FOR_STATISTICS)]:
            yield to_device(stack_videos([corpus.reader.read(clip.store_id)]), torch.device("cpu"))

    if (start := experiment.start_from) and start.adapt and model.learner:
        model.learner.model.inputs.fit(videos())
        inherit(model.learner.model, SavedModel.read(start.folder), model.saved.vocabulary, corpus)
        return
    if (index := index_of(model.captioner)) and experiment.recipe:
        stream, device = index.config.stream, pick_device(experiment.device)
        keys = embed_entries(corpus.entries, experiment.caption_corpus, experiment.recipe, stream, device)
        if (shape := model.saved.description.streams[stream]) != StreamShape(keys.shape[1], regions=False):
            raise LfanError(
                f"model.retrieval.stream: {stream!r} has features of {shape}, but its recipe's model "
                f"embeds captions {keys.shape[1]} wide. Name the model that made the features."
            )
        index.fit(torch.from_numpy(keys), videos())
    if not model.learner:
        return
    network, vocabulary = model.learner.model, model.saved.vocabulary
    if isinstance(network, ConceptModel):
        fill_concepts(network, vocabulary, experiment, corpus)
    network.decoder.seed_prior(log_frequencies(lesson_clips(experiment, corpus), vocabulary, text.max_tokens))
    network.inputs.fit(videos())
    if text.word_vectors:
        path, width = locate_word_vectors(text.word_vectors, root), network.decoder.embedding.embedding_dim
        network.decoder.seed_embedding(load_word_vectors(path, vocabulary, width))
    if experiment.start_from:
        copy_parts(experiment.start_from, model.saved, model.learner)


def lesson_clips(experiment: Experiment, corpus: Corpus) -> list[Clip]:
    return corpus.entries if experiment.caption_corpus.text_only else corpus.splits["train"]


def _without_weights(experiment: Experiment, corpus: Corpus) -> SavedModel:
    section, text, clips, entries = experiment.model, experiment.text, corpus.splits["train"], corpus.entries
    description = ModelDescription(
        recipe=experiment.recipe,
        weights_digests=corpus.weights,
        streams={name: each.shape for name, each in corpus.reader.read(clips[0].store_id).items()},
        model=section,
        search=experiment.search,
        glosses=_glosses(experiment, clips),
    )
    if (start := experiment.start_from) and start.adapt:
        return adapted(SavedModel.read(start.folder), description, experiment, corpus)
    # A model that can learn from text keeps the corpus's language when it goes on to paired clips.
    language = entries if section.learns_from_text or not section.decoder else clips
    text = text.at_revision(getattr(section.decoder, "revision", None))
    vocabulary = Vocabulary.build((caption for clip in language for caption in clip.captions), text)

    def encoded(clips: Sequence[Clip]) -> list[list[list[int]]]:
        return [[vocabulary.encode(caption, text.max_tokens) for caption in clip.captions] for clip in clips]

    documents, bank = encoded(language), None
    # A concept model compares only words and pairs, and its corpus is large.
    rarity = Rarity.of(documents, profiles.ORDERS if section.concepts else cider.ORDERS)
    if entries:
        bank = Bank(
            {entry.video_id: [] if section.decoder else entry.captions for entry in entries},
            profiles.Profiles.of(documents if language is entries else encoded(entries), rarity).above(
                FAINTEST_PHRASE if section.concepts else 0
            ),
            pictured=tuple(clip.video_id for clip in clips) if section.concepts else (),
        )
    return SavedModel(description, vocabulary, rarity, bank)


def _glosses(experiment: Experiment, clips: Sequence[Clip]) -> tuple[str, ...]:
    if not (needing := [name for name in experiment.objectives.active() if OBJECTIVES[name].needs_glosses]):
        return ()
    if unlabelled := [clip.video_id for clip in clips if not clip.glosses]:
        raise LfanError(
            f"objectives.{needing[0]} needs glosses, and {some_of(unlabelled)} have none. Add a gloss column."
        )
    return tuple(sorted({gloss for clip in clips for gloss in clip.glosses}))
