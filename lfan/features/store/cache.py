"""Features kept in memory, up to a limit."""

from collections.abc import Iterable, Mapping
from typing import Any

from lfan.features.store.features import FeatureReader
from lfan.structures import Features


class CachedReader:
    """Holds the first of `video_ids` that fit in `limit` bytes, and passes other reads on to `source`.

    Nothing is ever evicted: an epoch reads the videos in a random order, so a recent one is no likelier to
    come next, and forked workers can share memory that never changes. Values keep their type, which for a
    store is float16 by default, so the limit has no effect on results.
    """

    def __init__(self, source: FeatureReader, video_ids: Iterable[str], limit: int) -> None:
        self.source, used = source, 0
        self.held: dict[str, Mapping[str, Features]] = {}
        for video_id in dict.fromkeys(video_ids) if limit else ():
            streams = {name: features.arrays() for name, features in source.read(video_id).items()}
            used += sum(array.nbytes for arrays in streams.values() for array in arrays.values())
            if used > limit:
                break
            # Copies, since a slice would keep the whole of a larger array alive.
            self.held[video_id] = {
                name: Features(**{part: array.copy() for part, array in arrays.items()})
                for name, arrays in streams.items()
            }

    def read(self, video_id: str) -> Mapping[str, Features]:
        return self.held.get(video_id) or self.source.read(video_id)

    def __getstate__(self) -> dict[str, Any]:
        """A worker that is not forked reads from the source, or each would hold a copy of its own."""
        return vars(self) | {"held": {}}
