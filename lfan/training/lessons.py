"""What is trained on: each clip's captions as token ids, less any that the `text` section leaves out."""

import logging
from collections.abc import Sequence

import numpy as np
import torch

from lfan.data.batches import Lesson
from lfan.data.clips import Clip
from lfan.metrics.cider import Rarity, Tokens, agreement
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.training.objectives.base import Task

VIDEOS_AT_ONCE = 256  # comparing captions takes memory in proportion to the pairs
MANY_CUT = 0.1

log = logging.getLogger(__name__)


def make_lessons(clips: Sequence[Clip], text: TextConfig, task: Task) -> list[Lesson]:
    def encoded(captions: Sequence[str]) -> list[list[int]]:
        return [task.tokenizer.encode(each, text.max_tokens) for each in captions]

    def is_whole(caption: str) -> bool:
        tokens = task.tokenizer.encode(caption, text.max_tokens + 1)[:-1]
        return len(tokens) <= text.max_tokens and task.tokenizer.special_ids.unknown not in tokens

    captions = references = [encoded(clip.captions) for clip in clips]
    if text.skip_openings or text.whole_captions:
        chosen = [without_openings(clip.captions, text) for clip in clips]
        if text.whole_captions:  # a video that would be left with no caption keeps them all
            chosen = [[*filter(is_whole, each)] or each for each in chosen]
        captions = list(map(encoded, chosen))
    if text.best_captions:
        captions = most_agreed(captions, text.best_captions, task.rarity)
    ids = {gloss: number for number, gloss in enumerate(task.glosses, start=1)}
    return [
        Lesson(clip.video_id, clip.store_id, kept, every, [ids[gloss] for gloss in clip.glosses if ids])
        for clip, kept, every in zip(clips, captions, references, strict=True)
    ]


def log_frequencies(clips: Sequence[Clip], tokenizer: Vocabulary, max_tokens: int) -> torch.Tensor:
    """Of each token [V] in the captions as they are trained on, with add-one smoothing."""
    captions = [tokenizer.encode(text, max_tokens + 1)[:-1] for clip in clips for text in clip.captions]
    if cut := sum(len(caption) > max_tokens for caption in captions):
        level = logging.WARNING if cut > MANY_CUT * len(captions) else logging.INFO
        log.log(level, "text.max_tokens cuts %d of %d training captions.", cut, len(captions))
    tokens = [token for caption in captions for token in [*caption[:max_tokens], tokenizer.special_ids.end]]
    counts = 1 + torch.tensor(tokens).bincount(minlength=len(tokenizer.tokens))
    return (counts / counts.sum()).log()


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
