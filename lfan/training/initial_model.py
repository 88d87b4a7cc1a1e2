"""The model with which training begins."""

import logging
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from lfan.data.batches import stack_videos, to_device
from lfan.data.clips import Clip
from lfan.inference.saved_model import ModelDescription, SavedModel
from lfan.metrics.cider import Rarity
from lfan.metrics.profiles import Profiles
from lfan.runtime.errors import LfanError, some_of
from lfan.store.features import frame_count
from lfan.structures import Streams, StreamShape
from lfan.text.vocabulary import END, Vocabulary
from lfan.text.word_vectors import load_word_vectors, locate_word_vectors
from lfan.training.corpus import Corpus
from lfan.training.experiment import Experiment, StartConfig
from lfan.training.lessons import lesson_clips

CLIPS_FOR_STATISTICS = 1000
MANY_CUT = 0.1

log = logging.getLogger(__name__)


def check_sources(config: Experiment, root: Path) -> None:
    """A wrong path should be found before an extraction, not after it."""
    if config.text.word_vectors:
        locate_word_vectors(config.text.word_vectors, root)
    if config.start_from:
        SavedModel.load(Path(config.start_from.run))


def random_model(config: Experiment, corpus: Corpus) -> SavedModel:
    clips = corpus.splits["train"]
    # A model that can learn from text keeps the corpus's language when it goes on to paired clips.
    language = corpus.entries if config.model.bridged or not config.model.decoder else clips
    vocabulary = Vocabulary.build((text for clip in language for text in clip.captions), config.text)

    def encoded(clips: Sequence[Clip]) -> list[list[list[int]]]:
        return [[vocabulary.encode(text, config.text.max_tokens) for text in clip.captions] for clip in clips]

    documents = encoded(language)
    rarity = Rarity.of(documents)
    entries = {clip.video_id: [] if config.model.decoder else clip.captions for clip in corpus.entries}
    glosses = (
        sorted({gloss for clip in clips for gloss in clip.glosses}) if config.objectives.gloss_ctc else []
    )
    if config.objectives.gloss_ctc and (unlabelled := [clip.video_id for clip in clips if not clip.glosses]):
        raise LfanError(
            f"objectives.gloss_ctc needs glosses, and {some_of(unlabelled)} have none. Add a gloss column."
        )
    streams = {name: features.shape for name, features in corpus.reader.read(clips[0].file_stem).items()}
    key_shape = StreamShape(corpus.keys.shape[1], regions=False)
    if (retrieval := config.model.retrieval) and streams[retrieval.stream] != key_shape:
        raise LfanError(
            f"model.retrieval.stream: {retrieval.stream!r} has features of {streams[retrieval.stream]}, but "
            f"its recipe's model embeds captions as {key_shape}. Name the model that made the features."
        )
    description = ModelDescription(
        recipe=config.recipe,
        streams=streams,
        model=config.model,
        search=config.search,
        glosses=tuple(glosses),
    )
    torch.manual_seed(config.seed)
    model = SavedModel.untrained(description, vocabulary, rarity, entries)
    if not entries:
        return model
    of_entries = documents if language is corpus.entries else encoded(corpus.entries)
    return replace(model, profiles=Profiles.of(of_entries, rarity))


def initial_model(config: Experiment, corpus: Corpus, root: Path) -> SavedModel:
    """A random model, with all that the data, the word vectors and `start_from` give it."""
    _check_frame_limit(config, corpus)
    model, clips = random_model(config, corpus), corpus.splits["train"]

    def videos() -> Iterator[Streams]:
        for clip in clips[:: math.ceil(len(clips) / CLIPS_FOR_STATISTICS)]:
            yield to_device(stack_videos([corpus.reader.read(clip.file_stem)]), torch.device("cpu"))

    if model.network.retrieval:
        model.network.retrieval.fit(torch.from_numpy(corpus.keys), videos())
    if not (decoder := model.network.decoder):
        return model
    decoder.seed_prior(
        _log_frequencies(model.vocabulary, lesson_clips(config, corpus), config.text.max_tokens)
    )
    model.network.inputs.fit(videos())
    if config.text.word_vectors:
        path = locate_word_vectors(config.text.word_vectors, root)
        decoder.seed_embedding(load_word_vectors(path, model.vocabulary, decoder.embedding.embedding_dim))
    if config.start_from:
        _copy_parts(model, config.start_from)
    return model


def _check_frame_limit(config: Experiment, corpus: Corpus) -> None:
    """Otherwise a long test clip would fail only after the whole training."""
    if (limit := getattr(config.model.encoder, "max_frames", None)) and not config.model.bridged:
        clips = (clip for clips in corpus.splits.values() for clip in clips)
        frames, longest = max((frame_count(corpus.reader, clip.file_stem), clip.video_id) for clip in clips)
        if frames > limit:
            raise LfanError(f"model.encoder.max_frames is {limit}, but {longest!r} has {frames}. Raise it.")


def _log_frequencies(vocabulary: Vocabulary, clips: Sequence[Clip], max_tokens: int) -> torch.Tensor:
    captions = [vocabulary.encode(text, max_tokens + 1) for clip in clips for text in clip.captions]
    if cut := sum(len(caption) > max_tokens + 1 for caption in captions):
        level = logging.WARNING if cut > MANY_CUT * len(captions) else logging.INFO
        log.log(level, "text.max_tokens cuts %d of %d training captions.", cut, len(captions))
    tokens = [token for caption in captions for token in [*caption[:-1][:max_tokens], END]]
    counts = 1 + torch.tensor(tokens).bincount(minlength=len(vocabulary))
    return (counts / counts.sum()).log()


def _copy_parts(model: SavedModel, start: StartConfig) -> None:
    donor = SavedModel.load(Path(start.run))
    prefixes = tuple(f"{part}." for part in start.parts)
    prefixes += ("inputs.",) if "encoder" in start.parts else ()  # an encoder expects its own scaling
    prefixes += ("retrieved.",) if "decoder" in start.parts else ()
    given, wanted = (
        {name: weights for name, weights in each.network.state_dict().items() if name.startswith(prefixes)}
        for each in (donor, model)
    )
    unmatched = [
        name
        for name in {**wanted, **given}
        if name not in given or name not in wanted or given[name].shape != wanted[name].shape
    ]
    # Weights of the right shape would still mean other things.
    meanings = {
        "encoder": ("streams", donor.description.streams, model.description.streams),
        "decoder": ("vocabulary", donor.vocabulary.tokens, model.vocabulary.tokens),
        "gloss_head": ("glosses", donor.description.glosses, model.description.glosses),
    }
    remedy = "Make the two match, or leave that part out of start_from.parts."
    for part in start.parts:
        what, theirs, ours = meanings[part]
        if theirs != ours:
            raise LfanError(f"The {part} of {start.run} and this one differ in their {what}. {remedy}")
    if unmatched:
        raise LfanError(
            f"These weights of {start.run} and this model don't match: {some_of(unmatched)}. {remedy}"
        )
    model.network.load_state_dict(given, strict=False)
