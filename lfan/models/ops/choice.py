"""The one place that chooses between each fast path and its plain form. docs/speed.md has what each earns."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal, get_args

import torch
from torch import Tensor

FastPath = Literal["packing", "prepared_cells", "repeated", "mixtures", "fused_lstm", "rows"]
FAST_PATHS: tuple[FastPath, ...] = get_args(FastPath)

_switched_off: list[FastPath] = []


def use_fast(path: FastPath, values: Tensor) -> bool:
    """Whether to take `path` for these values. `torch.export` and `torch.compile` get the plain forms."""
    if torch.compiler.is_compiling() or path in _switched_off:
        return False
    return values.is_cpu or path != "packing"  # that counts rows, which would stall a GPU's queue


@contextmanager
def switched_off(*paths: FastPath) -> Iterator[None]:
    """For tests and benchmarks: use the plain forms of these paths, in the whole process."""
    before = len(_switched_off)
    _switched_off.extend(paths)
    try:
        yield
    finally:
        del _switched_off[before:]
