"""A store on disk."""

import logging
import secrets
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock

from lfan.features.store.shards import Entry, Location, read_index, write_shard
from lfan.features.store.source import Fingerprinter, Source
from lfan.io.files import read_json, read_json_as, read_versioned, remove_partial_files, write_json, writing
from lfan.runtime.errors import LfanError, some_of
from lfan.structures import Features
from lfan.video.discovery import normal_id

FORMAT_VERSION = 2
HEADER = "store.json"
RECIPE = "recipe.json"
WEIGHTS = "weights.json"
PRECISION = "precision.json"

log = logging.getLogger(__name__)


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
        return self._record(stream, WEIGHTS).get("sha256")

    def precision(self, stream: str) -> str | None:
        """What the extractor ran in. Format 1 kept no record, so there only the recipe can tell."""
        if recorded := self._record(stream, PRECISION):
            return recorded.get("precision")
        recipe = self.recipe(stream) if self._shards(stream) else None
        if recipe is None or recipe.get("mixed_precision"):
            return None
        return (
            None
            if isinstance(options := recipe.get("extractor"), dict) and options.get("int8")
            else "float32"
        )

    def has_unknown_precision(self, stream: str) -> bool:
        """Whether some of the stream's features are from format 1, and may have had either precision."""
        return "earlier" in self._record(stream, PRECISION) or bool(
            self._shards(stream) and not self.precision(stream)
        )

    def entries(self, stream: str) -> dict[str, list[Location]]:
        """Every entry of each id, oldest first. Several data sets, or versions of a file, may share an id."""
        entries: dict[str, list[Location]] = {}
        for shard in self._shards(stream):
            for video_id, location in read_index(shard).items():
                entries.setdefault(video_id, []).append(location)
        return entries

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
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
        with self._lock():
            if not (self.path / HEADER).exists():
                write_json(self.path / HEADER, {"format_version": FORMAT_VERSION})
            if (held := self.recipe(stream)) is not None:
                return held
            write_json(self.path / stream / RECIPE, recipe)
            return recipe

    def record(self, stream: str, weights: str | None, precision: str | None) -> None:
        """Give a claimed stream the digest of its weights and its precision, where it has none yet."""
        folder = self.path / stream
        with self._lock():
            if weights and not self.weights(stream):
                write_json(folder / WEIGHTS, {"sha256": weights})
            if precision and not self.precision(stream):
                earlier = {"earlier": "unknown"} if self._shards(stream) else {}
                if earlier:
                    log.warning("%s did not record its precision. From now on it is %s.", folder, precision)
                # Releases that read only format 1 would add features of any precision.
                write_json(self.path / HEADER, {"format_version": FORMAT_VERSION})
                write_json(folder / PRECISION, {"precision": precision, **earlier})

    def add(self, stream: str, entries: Sequence[Entry]) -> None:
        """Write one shard of a claimed stream."""
        with self._lock():
            for folder in (self.path, self.path / stream):
                remove_partial_files(folder)
            # The number orders the shards without trusting clocks. The random part keeps them apart
            # when stores are copied together.
            number = 1 + max((int(shard.name[:8]) for shard in self._shards(stream)), default=0)
            write_shard(self.path / stream / f"{number:08d}-{secrets.token_hex(4)}.h5", entries)

    def _record(self, stream: str, name: str) -> dict[str, str]:
        path = self.path / stream / name
        return read_json_as(path, dict[str, str]) if path.exists() else {}

    def _lock(self) -> FileLock:
        return FileLock(self.path / ".lock")

    def _shards(self, stream: str) -> list[Path]:
        return sorted((self.path / stream).glob("[0-9]" * 8 + "-*.h5"))


class StoreReader:
    """Some streams of a store, as they were when the reader was made.

    An id in `fingerprints` gets its entry with that fingerprint, or none. Any other id gets its newest entry,
    but cannot be read if it is `ambiguous`.
    """

    def __init__(
        self, store: Store, streams: Iterable[str], fingerprints: Mapping[str, str] | None = None
    ) -> None:
        self.path = store.path
        self.chosen = {
            normal_id(video_id): fingerprint for video_id, fingerprint in (fingerprints or {}).items()
        }
        self.entries = {stream: store.entries(stream) for stream in streams}
        self.indexes = {
            stream: {
                video_id: location
                for video_id, locations in entries.items()
                for location in locations
                if self.chosen.get(video_id) in (None, location.source.fingerprint)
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

    def ambiguous(self, video_id: str) -> list[str]:
        """The paths of different files that have this id, if nothing chooses between them.

        A later version at one path supersedes the earlier, and copies of one file are no choice.
        """
        if (video_id := normal_id(video_id)) in self.chosen:
            return []
        for entries in self.entries.values():
            latest = {each.source.path: each.source.fingerprint for each in entries.get(video_id, [])}
            if len(set(latest.values())) > 1:
                return list(latest)
        return []

    def fingerprints(self) -> dict[str, str]:
        """The source fingerprint of each complete video: one whose streams all come from one file."""
        held = [
            {(video_id, location.source.fingerprint) for video_id, location in index.items()}
            for index in self.indexes.values()
        ]
        return dict(sorted(set.intersection(*held))) if held else {}

    def read(self, video_id: str) -> dict[str, Features]:
        if paths := self.ambiguous(video_id := normal_id(video_id)):
            raise LfanError(
                f"{self.path} holds features of several files for {video_id!r}: {some_of(paths)}. Extract "
                "the videos that you mean into a store of their own."
            )
        streams = {stream: index[video_id].read() for stream, index in self.indexes.items()}
        for stream, features in streams.items():
            if not all(map(is_finite, features.arrays().values())):
                raise LfanError(
                    f"The {stream} features of {video_id!r} are not finite. Delete "
                    f"{self.indexes[stream][video_id].shard} and extract again."
                )
        return streams


def is_finite(array: np.ndarray) -> bool:
    if array.dtype == np.float16:  # numpy's own test is slow for these, and training would wait on it
        return bool((array.view(np.uint16) & 0x7FFF).max() < 0x7C00)  # an exponent of all ones
    return bool(np.isfinite(array).all())
