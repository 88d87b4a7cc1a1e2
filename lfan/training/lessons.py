"""What is trained on: which clips, and which of their captions."""

from collections.abc import Sequence

import numpy as np

from lfan.data.batches import Lesson, TrainingBatches
from lfan.data.clips import Clip
from lfan.inference.saved_model import SavedModel
from lfan.metrics.cider import Rarity, Tokens, agreement
from lfan.text.vocabulary import TextConfig
from lfan.training.corpus import Corpus
from lfan.training.experiment import Experiment

VIDEOS_AT_ONCE = 256  # comparing captions takes memory in proportion to the pairs


def lesson_clips(experiment: Experiment, corpus: Corpus) -> list[Clip]:
    return corpus.entries if experiment.caption_corpus.text_only else corpus.splits["train"]


def training_batches(experiment: Experiment, corpus: Corpus, model: SavedModel) -> TrainingBatches:
    clips, text, gloss_ids = lesson_clips(experiment, corpus), experiment.text, model.description.gloss_ids()

    def encoded(captions: Sequence[str]) -> list[list[int]]:
        return [model.vocabulary.encode(each, text.max_tokens) for each in captions]

    captions = references = [encoded(clip.captions) for clip in clips]
    if text.skip_openings:
        captions = [encoded(without_openings(clip.captions, text)) for clip in clips]
    if text.best_captions:
        captions = most_agreed(captions, text.best_captions, model.rarity)
    entries = model.entry_numbers([clip.video_id for clip in clips])
    lessons = [
        Lesson(
            clip.file_stem, chosen, every, [gloss_ids[gloss] for gloss in clip.glosses if gloss_ids], entry
        )
        for clip, chosen, every, entry in zip(clips, captions, references, entries, strict=True)
    ]
    return TrainingBatches(lessons, None if experiment.caption_corpus.text_only else corpus.reader)


def without_openings(captions: Sequence[str], text: TextConfig) -> Sequence[str]:
    """A video that would be left with no caption keeps them all."""
    openings = [text.split(each) for each in text.skip_openings]
    return [
        each for each in captions if all(text.split(each)[: len(it)] != it for it in openings)
    ] or captions


def most_agreed(videos: Sequence[Sequence[Tokens]], count: int, rarity: Rarity) -> list[list[list[int]]]:
    """The `count` captions of each video that have the best CIDEr-D against its others, in their order."""
    kept = []
    for first in range(0, len(videos), VIDEOS_AT_ONCE):
        some = videos[first : first + VIDEOS_AT_ONCE]
        for captions, scores in zip(some, agreement(some, rarity), strict=True):
            kept.append([list(captions[at]) for at in sorted(np.argsort(-scores, kind="stable")[:count])])
    return kept
