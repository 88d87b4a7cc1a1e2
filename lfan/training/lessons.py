"""What is trained on: each clip's captions as token ids, less any that the `text` section leaves out."""

import logging
import sys
from collections.abc import Sequence

import numpy as np
import torch

from lfan.data.batches import Lesson
from lfan.data.clips import Clip
from lfan.metrics.cider import Rarity, Tokens, agreement
from lfan.runtime.errors import LfanError
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.training.objectives.base import Task

VIDEOS_AT_ONCE = 256  # comparing captions takes memory in proportion to the pairs
MANY_CUT = 0.1  # of the clips

log = logging.getLogger(__name__)


def make_lessons(clips: Sequence[Clip], text: TextConfig, task: Task) -> list[Lesson]:
    """No lesson ends in mid-sentence.

    A caption over `max_tokens` is left out, so that the model learns to finish within the search's limit.
    A clip that has no shorter one keeps its beginning, without the end token.
    """
    tokenizer, room = task.tokenizer, text.max_tokens + 1

    def chosen(clip: Clip) -> list[list[int]]:
        opening_well = _whole(without_openings(clip.captions, text), tokenizer)
        fitting = [each for each in opening_well if len(each) <= room]
        known = [each for each in fitting if tokenizer.special_ids.unknown not in each]
        return (text.whole_captions and known) or fitting or [each[:room] for each in opening_well]

    captions = list(map(chosen, clips))
    if text.best_captions:
        captions = most_agreed(captions, text.best_captions, task.rarity)
    ids = {gloss: number for number, gloss in enumerate(task.glosses, start=1)}
    return [
        Lesson(
            clip.video_id,
            clip.store_id,
            captions=kept,
            references=_whole(clip.captions, tokenizer),
            glosses=[ids[gloss] for gloss in clip.glosses if ids],
        )
        for clip, kept in zip(clips, captions, strict=True)
    ]


def log_frequencies(clips: Sequence[Clip], tokenizer: Vocabulary, max_tokens: int) -> torch.Tensor:
    """Of each token [V] in the captions, with add-one smoothing. A new model starts from these."""
    captions = [each for clip in clips for each in _whole(clip.captions, tokenizer)]
    tokens = [token for caption in captions for token in caption[: max_tokens + 1]]
    counts = 1 + torch.tensor(tokens).bincount(minlength=len(tokenizer.tokens))
    return (counts / counts.sum()).log()


def require_room(clips: Sequence[Clip], text: TextConfig) -> None:
    """The search would cut what many long captions teach."""
    lengths, max_tokens = (
        [[len(text.split(each)) for each in clip.captions] for clip in clips],
        text.max_tokens,
    )
    every = [length for of_clip in lengths for length in of_clip]
    if (unfinished := sum(min(of_clip) > max_tokens for of_clip in lengths)) > MANY_CUT * len(lengths):
        raise LfanError(
            f"text.max_tokens is {max_tokens}, but {unfinished} of {len(lengths)} training clips have only "
            f"longer captions, so the model would stop in mid-sentence. Set text.max_tokens={max(every)}."
        )
    if over := sum(length > max_tokens for length in every):
        log.info(
            "%d of %d training captions are over text.max_tokens, and are left out or cut.", over, len(every)
        )


def _whole(captions: Sequence[str], tokenizer: Vocabulary) -> list[list[int]]:
    return [tokenizer.encode(each, sys.maxsize) for each in captions]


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
