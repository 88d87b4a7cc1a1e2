"""Collecting extracted features and writing them to a store."""

import time
from collections import defaultdict
from collections.abc import Mapping

from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.features.store.shards import Entry
from lfan.features.store.source import Source
from lfan.runtime.errors import LfanError
from lfan.structures import Features
from lfan.video.discovery import normal_id
from lfan.video.reader import Video

# Shards close at either limit. The first bounds the work that a kill can lose, the second memory.
SHARD_SECONDS = 60
SHARD_BYTES = 256 * 2**20


class ShardBuffer:
    """Closing it writes what is left. `weights` has the extractors' digests, by stream."""

    def __init__(self, store: Store, recipe: Recipe, weights: Mapping[str, str]) -> None:
        self.store, self.recipe, self.weights = store, recipe, weights
        for name in weights:
            self._require_same_weights(name, store.weights(name))
        self._reset()

    def add(self, video_id: str, source: Source, video: Video, streams: Mapping[str, Features]) -> None:
        span, times = (video.start, video.start + video.duration), video.start + self.recipe.instants(video)
        for name, features in streams.items():
            self.entries[name].append(Entry(normal_id(video_id), source, span, times, features))
            self.bytes += features.values.nbytes
        if self.bytes > SHARD_BYTES or time.monotonic() - self.opened > SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        waiting = self.entries
        self._reset()
        for name, entries in waiting.items():
            # Another process may have begun this stream since the checks at the start.
            recipe = self.recipe.of_stream(name)
            recipe.require_same(self.store.claim(name, recipe.plain()), self.store.path / name)
            if name in self.weights:
                self._require_same_weights(name, self.store.claim_weights(name, self.weights[name]))
            self.store.add(name, entries)

    close = flush

    def _require_same_weights(self, name: str, recorded: str | None) -> None:
        if recorded and recorded != self.weights[name]:
            raise LfanError(
                f"{self.store.path / name} holds features from other weights: their SHA-256 began "
                f"{recorded[:12]}, and that of the weights now under the same name begins "
                f"{self.weights[name][:12]}. Restore the old weights, use another store, or delete "
                "that folder."
            )

    def _reset(self) -> None:
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.bytes = 0
        self.opened = time.monotonic()
