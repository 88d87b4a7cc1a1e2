"""Batches by video: a clip is read once and brings several captions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from lfan.features.store.features import FeatureReader
from lfan.runtime.errors import LfanError
from lfan.structures import Features, Stream, Streams, UnpairedStream, move


def to_device(streams: Streams, device: torch.device) -> dict[str, Stream]:
    return {name: stream.to(device) for name, stream in streams.items()}


def stack_videos(videos: Sequence[Mapping[str, Features]]) -> dict[str, Stream]:
    paired = all(len({len(each.values) for each in video.values()}) == 1 for video in videos)
    return {name: _stack([video[name] for video in videos], paired) for name in videos[0]}


def _stack(videos: Sequence[Features], paired: bool) -> Stream:
    arrays = [{"mask": np.ones(len(video.values), bool)} | video.arrays() for video in videos]
    parts = {
        name: pad_sequence([torch.from_numpy(of_video[name]) for of_video in arrays], batch_first=True)
        for name in arrays[0]
    }
    if paired:
        return Stream(**parts)
    return UnpairedStream(**parts, lengths=torch.tensor([len(video.values) for video in videos]))


@dataclass(frozen=True)
class Batch:
    """Some videos, each with some of its captions."""

    video_ids: list[str]
    streams: Streams  # empty in text-only training
    targets: Tensor  # [B, C, L]: token ids, then the end id unless the caption is cut, then the pad id
    places: Tensor  # [real tokens]: where the flattened `targets` are not padding
    text_lengths: Tensor  # [B]: tokens in each video's first caption
    glosses: Tensor  # [B, G]: ids from 1, padded with 0; empty unless an objective needs them
    references: list[list[list[int]]]  # all of each video's captions

    def to(self, device: torch.device) -> Self:
        tensors: dict[str, Any] = {name: move(tensor, device) for name, tensor in self._tensors().items()}
        return replace(self, streams=to_device(self.streams, device), **tensors)

    def pin_memory(self) -> Self:
        """A loader calls this, so that the copy to a GPU can run beside the host."""
        tensors = {name: tensor.pin_memory() for name, tensor in self._tensors().items()}
        streams = {name: stream.map(Tensor.pin_memory) for name, stream in self.streams.items()}
        return replace(self, streams=streams, **tensors)

    def _tensors(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Tensor)}


# A clip's index, and which of its captions go with it.
CaptionGroup = tuple[int, list[int]]
Plan = list[list[CaptionGroup]]  # an epoch's batches


@dataclass(frozen=True)
class Lesson:
    """A training clip as ids. The `captions` are trained on, and the `references` are all, uncut."""

    video_id: str
    store_id: str
    captions: list[list[int]]
    references: list[list[int]]
    glosses: list[int]


class TrainingBatches(Dataset[Batch | LfanError]):
    """Indexed by the entries of `plan`. Without a `reader`, batches have no streams."""

    def __init__(self, lessons: Sequence[Lesson], reader: FeatureReader | None, pad: int) -> None:
        self.lessons, self.reader, self.pad = lessons, reader, pad

    def plan(self, videos: int, captions_per_video: int, chance: np.random.Generator) -> Plan:
        """One epoch, in which every caption occurs once."""
        groups = [
            (clip, group.tolist())
            for clip, lesson in enumerate(self.lessons)
            for group in np.array_split(
                chance.permutation(len(lesson.captions)), -(-len(lesson.captions) // captions_per_video)
            )
        ]
        order = chance.permutation(len(groups))
        # Batches of nearly equal size: a last one of a single video would upset BatchNorm.
        return [
            [groups[index] for index in batch] for batch in np.array_split(order, -(-len(order) // videos))
        ]

    def __getitem__(self, groups: Sequence[CaptionGroup]) -> Batch | LfanError:
        try:
            return self._batch(groups)
        except LfanError as error:
            return error  # raised inside a loader's worker, it would arrive wrapped in a traceback

    def _batch(self, groups: Sequence[CaptionGroup]) -> Batch:
        lessons = [self.lessons[clip] for clip, _ in groups]
        captions = [[self.lessons[clip].captions[index] for index in chosen] for clip, chosen in groups]
        longest = max(len(caption) for of_clip in captions for caption in of_clip)
        targets = np.full((len(groups), max(map(len, captions)), longest), self.pad, np.int64)
        for row, of_clip in enumerate(captions):
            for column, caption in enumerate(of_clip):
                targets[row, column, : len(caption)] = caption
        glosses = [torch.tensor(lesson.glosses, dtype=torch.int64) for lesson in lessons]
        return Batch(
            video_ids=[lesson.video_id for lesson in lessons],
            streams=stack_videos([self.reader.read(each.store_id) for each in lessons])
            if self.reader
            else {},
            targets=torch.from_numpy(targets),
            places=torch.from_numpy(np.flatnonzero(targets != self.pad)),
            glosses=pad_sequence(glosses, batch_first=True),
            text_lengths=torch.tensor([len(of_clip[0]) - 1 for of_clip in captions]),
            references=[lesson.references for lesson in lessons],
        )
