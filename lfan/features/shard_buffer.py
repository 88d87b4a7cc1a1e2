"""Collecting entries and writing them to a store, which takes only those made as its own were."""

import time
from collections import defaultdict
from collections.abc import Mapping

from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.features.store.shards import Entry
from lfan.runtime.errors import LfanError

# Shards close at either limit. The first bounds the work that a kill can lose, the second memory.
SHARD_SECONDS = 60
SHARD_BYTES = 256 * 2**20


class ShardBuffer:
    """`close` writes what waits. The extractors' `weights` digests and `precisions` are by stream."""

    def __init__(
        self, store: Store, recipe: Recipe, weights: Mapping[str, str], precisions: Mapping[str, str]
    ) -> None:
        self.store, self.recipe, self.weights, self.precisions = store, recipe, weights, precisions
        self._reset()

    def add(self, streams: Mapping[str, Entry]) -> None:
        for name, entry in streams.items():
            self.entries[name].append(entry)
            self.bytes += entry.features.values.nbytes
        if self.bytes > SHARD_BYTES or time.monotonic() - self.opened > SHARD_SECONDS:
            self.close()

    def close(self) -> None:
        waiting = self.entries
        self._reset()
        for name, entries in waiting.items():
            # Another process may have begun this stream since the checks at the start.
            recipe = self.recipe.of_stream(name)
            recipe.require_same(self.store.claim(name, recipe.plain()), self.store.path / name)
            self.store.record(name, self.weights.get(name), self.precisions.get(name))
            self.require_alike(self.store, name)
            self.store.add(name, entries)

    def require_alike(self, store: Store, name: str) -> None:
        """Refuse to put these features beside those of the same stream in `store`."""
        held, own = store.weights(name), self.weights.get(name)
        if held and own and held != own:
            raise LfanError(
                f"{store.path / name} holds features from other weights: their SHA-256 began {held[:12]}, "
                f"and that of the weights now under the same name begins {own[:12]}. Restore the old "
                "weights, use another store, or delete that folder."
            )
        held, own = store.precision(name), self.precisions.get(name)
        if held and own and held != own:
            raise LfanError(
                f"{store.path / name} holds features that were computed in {held}, and this device gives "
                f"{own}. Extract on a device like the first (int8 needs an x86 CPU: --device cpu), use "
                "another store, or delete that folder."
            )

    def _reset(self) -> None:
        self.entries: dict[str, list[Entry]] = defaultdict(list)
        self.bytes = 0
        self.opened = time.monotonic()
