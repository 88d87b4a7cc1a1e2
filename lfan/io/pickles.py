"""Reading pickles of plain containers and arrays, without running anything that they name."""

import gzip
import io
import math
import pickle
from collections import OrderedDict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lfan.runtime.errors import LfanError

PICKLE_SUFFIXES = (".pkl", ".pickle")
MAX_PICKLE_BYTES = 4 * 2**30
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_PICKLE_DEPTH = 32
# A pickle can refer to one object many times, so a small file can expand to a huge structure.
MAX_EXPANSION, FREE_EXPANSION = 20, 2**22


def read_plain_pickle(path: Path, gzipped: bool = False) -> Any:
    """Tensors come back as arrays, and a `Vocabulary` object as a dict of its attributes."""
    limit = MAX_UNPACKED_BYTES if gzipped else MAX_PICKLE_BYTES
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            file.seek(limit)
            if file.read(1):
                raise LfanError(f"holds more than the limit of {limit >> 20} MiB")
            file.seek(0)
            content = _Unpickler(file, encoding="latin1").load()  # keeps Python 2's arrays intact
            return _plain(content, budget=FREE_EXPANSION + MAX_EXPANSION * file.tell())
    except LfanError as error:
        raise LfanError(f"{path} {error}. Save it again, as plain containers and arrays.") from None
    except Exception as error:  # a damaged pickle can raise almost anything
        kind = "gzipped pickle" if gzipped else "pickle"
        raise LfanError(f"{path} cannot be read as a {kind} ({error!r:.80}). Copy it again.") from error


class _Unpickler(pickle._Unpickler):
    """The library's Python version, since its C one fills gigabytes for one damaged index."""

    def find_class(self, module: str, name: str) -> Any:
        # A pickle may set attributes on what it is given, so it gets new objects.
        if name == "Vocabulary":  # its module is whichever script made the file
            return type(name, (dict,), {"__setstate__": dict.update})
        spelt = f"{module}.{name}".replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if spelt not in _ALLOWED:
            raise LfanError(f"asks for {module}.{name}, which could run code")
        return partial(_ALLOWED[spelt])


# numpy's own classes are not allowed: a forged state makes them take the file's bytes for memory addresses.
class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufSU":
            raise LfanError("holds an array of something other than numbers or text")

    def __setstate__(self, state: Any) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __setstate__(self, state: Any) -> None:
        _, shape, kind, fortran, data = state
        self.values = _array(data, kind, shape, "F" if fortran else "C")


def _array(data: bytes | str, kind: _Dtype, shape: Any, order: Any = "C", axes: Any = None) -> np.ndarray:
    values = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind.dtype)
    values = values.reshape(shape).transpose(axes) if order == "K" else values.reshape(shape, order=order)
    return np.require(values, requirements="W")


def _storage(data: bytes) -> np.ndarray:
    """Torch pickles a tensor's values as a file of its own, which it would load with no restriction."""
    import torch

    storage = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    return torch.empty(0, dtype=storage.dtype).set_(storage).numpy()


def _tensor(flat: np.ndarray, offset: int, shape: Any, strides: Any, *_: Any) -> np.ndarray:
    steps = [flat.itemsize * int(stride) for stride in strides]
    return np.ndarray(shape, flat.dtype, flat, flat.itemsize * int(offset), steps)  # checks the bounds


_ALLOWED: dict[str, Any] = {
    **dict.fromkeys(("builtins.list", "builtins.dict", "builtins.int", "numpy.ndarray"), object),  # uncalled
    **dict.fromkeys(("collections.Counter", "collections.OrderedDict"), OrderedDict),
    "builtins.bytes": lambda: b"",
    "builtins.set": set,
    "collections.defaultdict": lambda factory=None: {},
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),  # how protocol 2 spells bytes
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.multiarray.scalar": lambda kind, data: _array(data, kind, ()).item(),
    "numpy.core.numeric._frombuffer": _array,
    "torch.storage._load_from_bytes": _storage,
    "torch._utils._rebuild_tensor_v2": _tensor,
}


def _plain(content: Any, budget: int) -> Any:
    """A copy with real arrays in it, of at most `budget` items. What holds itself is too deep."""

    def copy(item: Any, depth: int) -> Any:
        nonlocal budget
        item = item.values if isinstance(item, _Array) else item
        is_words = type(item) is list and {*map(type, item)} == {str}  # most of a file of captions
        if is_words:
            budget -= len(item) + sum(map(len, item))
        elif isinstance(item, np.ndarray):
            budget -= math.prod(size or 1 for size in item.shape)  # an empty row still costs a step
        elif hasattr(item, "__len__"):
            budget -= len(item)
        if budget < 0:
            raise LfanError(f"repeats its content past the limit of {MAX_EXPANSION} times")
        if depth > MAX_PICKLE_DEPTH:
            raise LfanError(f"is nested past the limit of {MAX_PICKLE_DEPTH} levels")
        if is_words:
            return item.copy()
        if isinstance(item, dict):
            return {copy(key, depth + 1): copy(value, depth + 1) for key, value in item.items()}
        return type(item)([copy(it, depth + 1) for it in item]) if isinstance(item, list | tuple) else item

    return copy(content, 0)
