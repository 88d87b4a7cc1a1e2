"""One HDF5 file of a stream: the rows of several videos end to end, with an index."""

import io
import struct
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby, pairwise, starmap
from pathlib import Path

import h5py
import numpy as np

from lfan.features.store.heaps import require_sound_text
from lfan.features.store.source import Source
from lfan.io.files import atomic_path
from lfan.runtime.errors import LfanError
from lfan.structures import Features
from lfan.video.discovery import normal_id

SHARD_VERSION = 1
TEXT_DATASETS = ("ids", "paths", "fingerprints")
ARRAYS = {"frames": ["values"], "tokens": ["values", "mask"], "regions": ["values", "boxes", "mask"]}


@dataclass(frozen=True)
class Entry:
    """One stream of one video. `span` and `times` [T] are in seconds."""

    video_id: str
    source: Source
    span: tuple[float, float]
    times: np.ndarray
    features: Features


@dataclass(frozen=True)
class Location:
    """Where an entry is: its shard, its place in the shard's index, and its rows."""

    shard: Path
    number: int
    rows: slice
    source: Source

    def read(self) -> Features:
        with _open(self.shard) as file:
            # Shards of format 1 stores name no kind.
            kind = file.attrs.get("kind", b"regions" if file["values"].ndim == 3 else b"frames").decode()
            return Features(**{name: file[name][self.rows] for name in ARRAYS[kind]})

    def entry(self, video_id: str) -> Entry:
        with _open(self.shard) as file:
            span, times = tuple(file["spans"][self.number]), file["times"][self.rows]
        return Entry(video_id, self.source, span, times, self.read())


def read_frames(locations: Iterable[Location]) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Each entry's span [2], times [T] and values [T, D]. A shard is opened once for neighbours in it."""
    for shard, of_shard in groupby(locations, key=lambda each: each.shard):
        with _open(shard) as file:
            spans, times, values = file["spans"][:], file["times"][:], file["values"]
            yield from ((spans[each.number], times[each.rows], values[each.rows]) for each in of_shard)


def write_shard(path: Path, entries: Sequence[Entry]) -> None:
    arrays = [entry.features.arrays() | {"times": entry.times} for entry in entries]
    text, sources = h5py.string_dtype(), [entry.source for entry in entries]
    # The file is put together in memory, since HDF5 cannot close one after a failed write.
    image = io.BytesIO()
    with h5py.File(image, "w") as file:
        file.attrs["format_version"] = SHARD_VERSION
        file.attrs["kind"] = np.bytes_(entries[0].features.kind)  # of fixed length, so in no heap
        file["ids"] = np.array([entry.video_id for entry in entries], text)
        file["paths"] = np.array([source.path.encode(errors="backslashreplace") for source in sources], text)
        file["fingerprints"] = np.array([source.fingerprint for source in sources], text)
        file["sizes"] = np.array([source.size for source in sources], np.int64)
        file["modified_ns"] = np.array([source.modified_ns for source in sources], np.int64)
        file["spans"] = np.array([entry.span for entry in entries], np.float64)
        file["offsets"] = np.cumsum([0, *(len(entry.times) for entry in entries)], dtype=np.int64)
        for name in arrays[0]:
            file[name] = np.concatenate([of_entry[name] for of_entry in arrays])
    with atomic_path(path) as temporary:
        temporary.write_bytes(image.getbuffer())


def read_index(path: Path) -> dict[str, Location]:
    with _open(path) as file:
        if (version := file.attrs["format_version"]) > SHARD_VERSION:
            raise LfanError(f"{path} has store format {version}, newer than this lfan reads. Upgrade lfan.")
        with path.open("rb") as raw:
            for name in TEXT_DATASETS:
                require_sound_text(file[name], raw)
        ids, paths, fingerprints = (file[name].asstr()[:] for name in TEXT_DATASETS)
        sizes, modified, offsets = (file[name][:].tolist() for name in ("sizes", "modified_ns", "offsets"))
        rising = all(start < end for start, end in pairwise(offsets))
        if not rising or (offsets[0], offsets[-1]) != (0, len(file["values"])):
            raise ValueError("its offsets do not match its values")
        sources = starmap(Source, zip(paths, fingerprints, sizes, modified, strict=True))
        entries = zip(ids, pairwise(offsets), sources, strict=True)
        return {
            normal_id(video_id): Location(path, number, slice(*rows), source)
            for number, (video_id, rows, source) in enumerate(entries)
        }


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    try:
        # Shards never change, so HDF5's locks, which fail on many network disks, are not needed.
        with h5py.File(path, "r", locking=False) as file:
            yield file
    except PermissionError as error:
        raise LfanError(f"You may not read the shard {path}. Ask its owner for access.") from error
    # h5py raises any of these for a damaged file.
    except (OSError, LookupError, ValueError, TypeError, AttributeError, RuntimeError, struct.error) as error:
        raise LfanError(
            f"The shard {path} cannot be read ({error}). Delete it and extract again: "
            "only its videos will be redone."
        ) from error
