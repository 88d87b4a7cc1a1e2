"""The data from which a network fills in all that gradient descent does not learn."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from lfan.data.batches import stack_videos, to_device
from lfan.data.clips import Clip
from lfan.features.store.features import FeatureReader
from lfan.structures import Streams

CLIPS_FOR_STATISTICS = 1000


@dataclass(frozen=True)
class Material:
    clips: Sequence[Clip]  # the training clips, each with its `video_id` and `captions`
    entries: Sequence[Clip]  # of the caption corpus, in its order. They may have no video.
    reader: FeatureReader
    # For each group of texts, its mean embedding [groups, D] in the space of the kind's `text_stream`.
    embed: Callable[[Sequence[Sequence[str]]], Tensor]

    def streams(self, clip: Clip) -> Streams:
        """A training clip's features, as a batch of one on the CPU."""
        return to_device(stack_videos([self.reader.read(clip.store_id)]), torch.device("cpu"))

    def sample(self) -> Iterator[Streams]:
        """Enough of the clips for a mean or a variance."""
        return map(self.streams, self.clips[:: math.ceil(len(self.clips) / CLIPS_FOR_STATISTICS)])
