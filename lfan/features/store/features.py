"""The interface through which training reads features."""

from collections.abc import Mapping
from typing import Protocol

from lfan.structures import Features


class FeatureReader(Protocol):
    def read(self, video_id: str) -> Mapping[str, Features]:
        """The video's streams, by name."""
        ...


def frame_count(reader: FeatureReader, video_id: str) -> int:
    """Of its longest stream."""
    return max(len(features.values) for features in reader.read(video_id).values())
