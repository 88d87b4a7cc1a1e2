"""What must hold before a shard's datasets are read. A failed check raises a ValueError."""

import struct
from itertools import pairwise
from typing import BinaryIO

import h5py


def require_self_contained(file: h5py.File, size: int) -> None:
    """Refuse datasets that link to other files, or that declare more data than the shard holds."""
    for name in file:
        inside = isinstance(file.get(name, getlink=True), h5py.HardLink)
        if not inside or (dataset := file[name]).external or dataset.is_virtual or dataset.nbytes > size:
            raise ValueError(f"it does not hold its {name} itself")


def require_sound_text(dataset: h5py.Dataset, raw: BinaryIO) -> None:
    """HDF5 keeps strings in heaps, and hangs on a heap whose object sizes are damaged.

    The layout is the "global heap" of the HDF5 file format specification.
    """
    if not h5py.check_vlen_dtype(dataset.dtype):
        return
    raw.seek(dataset.id.get_offset())
    for heap in {address for (address,) in struct.iter_unpack("<4xQ4x", raw.read(16 * len(dataset)))}:
        raw.seek(heap)
        (length,), at = struct.unpack("<8xQ", raw.read(16)), 16
        while at + 16 <= length:
            raw.seek(heap + at)
            number, size = struct.unpack("<H6xQ", raw.read(16))
            step = 16 + size + -size % 8 if number else size  # number 0 is the free space
            if not 0 < step <= length - at:
                raise ValueError("its text is damaged")
            at += step


def require_matching_rows(file: h5py.File, offsets: list[int]) -> None:
    values = file["values"]
    if values.ndim not in (2, 3) or values.dtype.kind != "f" or not values.size:
        raise ValueError("its values are not rows of features")
    if (offsets[0], offsets[-1]) != (0, len(values)) or any(a >= b for a, b in pairwise(offsets)):
        raise ValueError("its offsets do not match its values")
    regions = {"boxes": ((*values.shape[:2], 4), "f"), "mask": (values.shape[:2], "b")}
    found = {name: (file[name].shape, file[name].dtype.kind) for name in regions if name in file}
    if found != (regions if values.ndim == 3 else {}):
        raise ValueError("its boxes and mask do not match its values")
