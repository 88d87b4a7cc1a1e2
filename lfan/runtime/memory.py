"""Keeping freed memory for the next batch."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock

# The options of glibc's `mallopt`
TRIM_THRESHOLD, MMAP_THRESHOLD, MMAP_MAX = -1, -3, -4
KEEPING = {MMAP_MAX: 0, TRIM_THRESHOLD: -1}
# They cannot be read back. These are the values on which glibc settles in a program with large tensors.
USUAL = {MMAP_MAX: 65536, MMAP_THRESHOLD: 32 * 2**20, TRIM_THRESHOLD: 64 * 2**20}

_keeping = Lock()  # held by the outermost block


@contextmanager
def reusing_memory(device_type: str = "cpu") -> Iterator[None]:
    """Within this, the process keeps the memory that it frees. All of that is given back at the end.

    glibc returns each tensor of over 32 MiB to the kernel, which must then clear new pages for the next.
    """
    if device_type != "cpu" or platform.libc_ver()[0] != "glibc" or not _keeping.acquire(blocking=False):
        yield
        return
    libc = ctypes.CDLL(None)
    try:
        for option in KEEPING.items():
            libc.mallopt(*option)
        yield
    finally:
        for option in USUAL.items():
            libc.mallopt(*option)
        libc.malloc_trim(0)
        _keeping.release()
