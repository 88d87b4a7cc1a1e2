"""Multiplying float32 matrices on a CPU with oneDNN, which on AMD's is up to three times as fast as MKL."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock

import torch

# torch calls oneDNN for float32 only if it is allowed to round to bfloat16. Only AMX makes use of that.
DEFAULT, ALLOWING = "none", "bf16"

_setting = torch.backends.mkldnn.matmul  # type: ignore[attr-defined]
_lock, _blocks = Lock(), 0  # the setting is for the whole process


@contextmanager
def fast_products() -> Iterator[None]:
    """It does nothing beside a GPU, if precision would be lost, or if a program has made the setting."""
    global _blocks
    with _lock:
        is_ours = _blocks > 0 or _setting.fp32_precision == DEFAULT
        if takes_part := is_ours and not torch.cuda.is_initialized() and _is_exact():
            _setting.fp32_precision, _blocks = ALLOWING, _blocks + 1
    try:
        yield
    finally:
        with _lock:
            if takes_part and not (_blocks := _blocks - 1):
                _setting.fp32_precision = DEFAULT


@cache
def _is_exact() -> bool:
    if not torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported():
        return False
    values = torch.full((256, 256), 1 + 2**-20, dtype=torch.float32, device="cpu")
    _setting.fp32_precision = ALLOWING
    try:
        with torch.autocast("cpu", enabled=False):
            return torch.equal(values @ torch.eye(256, dtype=torch.float32, device="cpu"), values)
    finally:
        _setting.fp32_precision = DEFAULT
