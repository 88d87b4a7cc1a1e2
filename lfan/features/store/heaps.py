"""HDF5 keeps strings in heaps, and loops for ever on one in which a disk block has been zeroed."""

import struct
from typing import BinaryIO

import h5py


def require_sound_text(dataset: h5py.Dataset, raw: BinaryIO) -> None:
    """Raises a ValueError. The layout is the "global heap" of the HDF5 file format specification."""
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
