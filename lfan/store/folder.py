"""A store on disk."""

import secrets
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from lfan.io.files import read_json, read_versioned, remove_partial_files, write_json
from lfan.runtime.errors import LfanError
from lfan.store.shards import FORMAT_VERSION, Entry, Location, read_index, write_shard
from lfan.structures import Features

HEADER = "store.json"
RECIPE = "recipe.json"


class Store:
    """The folder is made on the first write; until then the store is empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        if (path / HEADER).exists():
            read_versioned(path / HEADER, "store", FORMAT_VERSION)
        elif path.is_file():
            raise LfanError(f"{path} is a file, and a store is a folder. Choose another path.")

    def streams(self) -> list[str]:
        return sorted(recipe.parent.name for recipe in self.path.glob(f"*/{RECIPE}"))

    def recipe(self, stream: str) -> dict[str, Any] | None:
        """How the stream was extracted, or None if the store lacks it."""
        path = self.path / stream / RECIPE
        # Shards come after the recipe, so looking in this order is safe beside another writer.
        if not (self._shards(stream) or path.exists()):
            return None
        if not isinstance(recipe := read_json(path) if path.exists() else None, dict):
            raise LfanError(f"{path} is missing or is no recipe. Restore it, or delete {path.parent}.")
        return recipe

    def index(self, stream: str) -> dict[str, Location]:
        """The newest entry of each video."""
        return {
            video_id: location
            for shard in self._shards(stream)
            for video_id, location in read_index(shard).items()
        }

    def claim(self, stream: str, recipe: dict[str, Any]) -> dict[str, Any]:
        """Give the stream this recipe unless it has one already. Returns the one that it has."""
        self.path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            if not (self.path / HEADER).exists():
                write_json(self.path / HEADER, {"format_version": FORMAT_VERSION})
            if (held := self.recipe(stream)) is not None:
                return held
            write_json(self.path / stream / RECIPE, recipe)
            return recipe

    def add(self, stream: str, entries: Sequence[Entry]) -> None:
        """Write one shard of a claimed stream."""
        with self._lock():
            for folder in (self.path, self.path / stream):
                remove_partial_files(folder)
            # The number orders the shards without trusting clocks. The random part keeps them apart
            # when stores are copied together.
            number = 1 + max((int(shard.name[:8]) for shard in self._shards(stream)), default=0)
            write_shard(self.path / stream / f"{number:08d}-{secrets.token_hex(4)}.h5", entries)

    def _lock(self) -> FileLock:
        return FileLock(self.path / ".lock")

    def _shards(self, stream: str) -> list[Path]:
        return sorted((self.path / stream).glob("[0-9]" * 8 + "-*.h5"))


class StoreReader:
    """Some streams of a store, as they were when the reader was made."""

    def __init__(self, store: Store, streams: Iterable[str]) -> None:
        self.indexes = {stream: store.index(stream) for stream in streams}

    def fingerprints(self) -> dict[str, str]:
        """The source fingerprint of each complete video: one whose streams all come from one file."""
        held = [
            {(video_id, location.source.fingerprint) for video_id, location in index.items()}
            for index in self.indexes.values()
        ]
        return dict(sorted(set.intersection(*held))) if held else {}

    def read(self, video_id: str) -> dict[str, Features]:
        streams = {stream: index[video_id].read() for stream, index in self.indexes.items()}
        for stream, features in streams.items():
            if not all(map(_is_finite, features.arrays().values())):
                raise LfanError(
                    f"The {stream} features of {video_id!r} are not finite. Delete "
                    f"{self.indexes[stream][video_id].shard} and extract again."
                )
        return streams


def _is_finite(array: np.ndarray) -> bool:
    if array.dtype == np.float16:  # numpy's own test is slow for these, and training would wait on it
        return bool((array.view(np.uint16) & 0x7FFF).max() < 0x7C00)  # an exponent of all ones
    return bool(np.isfinite(array).all())
