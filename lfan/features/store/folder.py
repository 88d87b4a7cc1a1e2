"""A store on disk."""

import secrets
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from lfan.features.store.shards import FORMAT_VERSION, Entry, Location, read_index, write_shard
from lfan.features.store.source import Fingerprinter, Source
from lfan.io.files import read_json, read_json_as, read_versioned, remove_partial_files, write_json
from lfan.runtime.errors import LfanError
from lfan.structures import Features
from lfan.video.discovery import normal_id

HEADER = "store.json"
RECIPE = "recipe.json"
WEIGHTS = "weights.json"


class Store:
    """The folder is made on the first write; until then the store is empty."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.fingerprinter = Fingerprinter()
        if (path / HEADER).exists():
            read_versioned(path / HEADER, "store", FORMAT_VERSION)
        elif path.is_file():
            raise LfanError(f"{path} is a file, and a store is a folder. Choose another path.")

    def streams(self) -> list[str]:
        return sorted(recipe.parent.name for recipe in self.path.glob(f"*/{RECIPE}"))

    def recipe(self, stream: str) -> dict[str, Any] | None:
        """How the stream was extracted, or None if the store lacks it."""
        path = self.path / stream / RECIPE
        # A writer saves the recipe before any shard. Looking for shards first therefore never finds one
        # without its recipe while another process is writing.
        if not (self._shards(stream) or path.exists()):
            return None
        if not isinstance(recipe := read_json(path) if path.exists() else None, dict):
            raise LfanError(f"{path} is missing or is no recipe. Restore it, or delete {path.parent}.")
        return recipe

    def weights(self, stream: str) -> str | None:
        """The digest of the weights that extracted the stream, or None if it was not recorded."""
        path = self.path / stream / WEIGHTS
        return read_json_as(path, dict[str, str]).get("sha256") if path.exists() else None

    def entries(self, stream: str) -> dict[str, list[Location]]:
        """Every entry of each id, oldest first. Several data sets, or versions of a file, may share an id."""
        entries: dict[str, list[Location]] = {}
        for shard in self._shards(stream):
            for video_id, location in read_index(shard).items():
                entries.setdefault(video_id, []).append(location)
        return entries

    def index(self, stream: str) -> dict[str, Location]:
        """The newest entry of each id."""
        return {video_id: locations[-1] for video_id, locations in self.entries(stream).items()}

    def require_writable(self, streams: Iterable[str]) -> None:
        """Try a write, since permission bits don't tell of read-only mounts or access lists."""
        try:
            for folder in (self.path, *(self.path / stream for stream in streams)):
                nearest = next(each for each in (folder, *folder.absolute().parents) if each.exists())
                tempfile.TemporaryFile(dir=nearest).close()
            if self.path.exists():
                with self._lock():
                    pass
        except OSError as error:
            raise LfanError(
                f"The store {self.path} lacks some features and cannot be written to ({error.strerror}). "
                "Ask its owner for access, or use a copy of it or another store."
            ) from error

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

    def claim_weights(self, stream: str, digest: str) -> str | None:
        """Record the weights of a claimed stream unless it has a record. Returns the digest that it has."""
        with self._lock():
            if not (path := self.path / stream / WEIGHTS).exists():
                write_json(path, {"sha256": digest})
            return self.weights(stream)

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
    """Some streams of a store, as they were when the reader was made.

    An id in `fingerprints` gets its entry with that fingerprint, or none. Any other id gets its newest entry.
    """

    def __init__(
        self, store: Store, streams: Iterable[str], fingerprints: Mapping[str, str] | None = None
    ) -> None:
        chosen = {normal_id(video_id): fingerprint for video_id, fingerprint in (fingerprints or {}).items()}
        self.entries = {stream: store.entries(stream) for stream in streams}
        self.indexes = {
            stream: {
                video_id: location
                for video_id, locations in entries.items()
                for location in locations
                if chosen.get(video_id) in (None, location.source.fingerprint)
            }
            for stream, entries in self.entries.items()
        }

    def find(self, stream: str, video_id: str, fingerprint: str) -> Location | None:
        """The newest entry with that id and content, whichever the reader selects."""
        locations = reversed(self.entries[stream].get(normal_id(video_id), []))
        return next((each for each in locations if each.source.fingerprint == fingerprint), None)

    def sources(self, video_id: str) -> list[Source]:
        """Each content that every stream holds under this id, oldest first, whichever the reader selects."""
        first_stream = next(iter(self.entries.values()), {})
        return [
            location.source
            for location in first_stream.get(normal_id(video_id), [])
            if (found := [self.find(name, video_id, location.source.fingerprint) for name in self.entries])
            and all(found)
            and found[0] is location
        ]

    def fingerprints(self) -> dict[str, str]:
        """The source fingerprint of each complete video: one whose streams all come from one file."""
        held = [
            {(video_id, location.source.fingerprint) for video_id, location in index.items()}
            for index in self.indexes.values()
        ]
        return dict(sorted(set.intersection(*held))) if held else {}

    def read(self, video_id: str) -> dict[str, Features]:
        video_id = normal_id(video_id)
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
