"""The layouts in which other programs keep features, told apart by their endings and content."""

from collections.abc import Sequence
from pathlib import Path

from lfan.features.store.layouts.arrays import ARRAY_SUFFIXES, ArrayFile, PickledArrays
from lfan.features.store.layouts.base import FeatureFile
from lfan.features.store.layouts.hdf5 import NamedVideos
from lfan.features.store.layouts.rows import count_rows, open_rows
from lfan.io.pickles import PICKLE_SUFFIXES, read_plain_pickle
from lfan.runtime.errors import LfanError


def find_files(source: Path) -> list[Path]:
    """A file, the array files of a folder, or the files that match a name with * in it; in name order."""
    if source.is_file():
        return [source]
    if source.is_dir():
        found = [path for path in source.iterdir() if path.suffix.lower() in ARRAY_SUFFIXES]
    else:
        found = list(source.parent.glob(source.name)) if "**" not in source.name else []
    return sorted(path for path in found if path.is_file() and not path.name.startswith("."))


def open_files(source: Path, stream: str, row_ids: Sequence[str] | None = None) -> Sequence[FeatureFile]:
    """The files of one stream. `row_ids` names the rows of files that hold no ids."""
    if not (paths := find_files(source)):
        raise LfanError(f"{source} has no features. Name an HDF5 file, a pickle, or a folder of .npy files.")
    if paths[0].suffix.lower() in ARRAY_SUFFIXES:
        return [ArrayFile(path) for path in paths]
    if paths[0].suffix.lower() in PICKLE_SUFFIXES:
        return [PickledArrays(path, read_plain_pickle(path)) for path in paths]
    if count_rows(paths[0]):
        return open_rows(paths, stream, row_ids)
    return [NamedVideos(path) for path in paths]
