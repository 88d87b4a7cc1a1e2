"""Reading pickles of plain containers and arrays, without running anything that they name.

Every class or function that a pickle may name is replaced by a stand-in from this file. That includes numpy's
own reconstructors, which a forged state can make treat the file's bytes as memory addresses.
"""

import gzip
import io
import math
import pickle
from collections.abc import Callable, Iterable, Sized
from functools import partial
from pathlib import Path
from typing import IO, Any, ClassVar

import numpy as np

from lfan.runtime.errors import LfanError

PICKLE_SUFFIXES = (".pkl", ".pickle")
MAX_PICKLE_BYTES = 4 * 2**30  # CLIP4Caption's features of MSR-VTT are a tenth of this
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_PICKLE_DEPTH = 32
# A pickle can refer to one object many times, so a small file can expand to a huge structure.
MAX_EXPANSION = 20
FREE_EXPANSION = 2**22

_REMEDY = "Save it again with plain containers and arrays only."
_REPEATS = f"repeats its content past the limit of {MAX_EXPANSION} times. {_REMEDY}"


def read_plain_pickle(path: Path, gzipped: bool = False) -> Any:
    """Tensors come back as arrays, and RMN's `Vocabulary` as a dict of its attributes."""
    limit = MAX_UNPACKED_BYTES if gzipped else MAX_PICKLE_BYTES
    try:
        with gzip.open(path) if gzipped else path.open("rb") as file:
            file.seek(limit)
            if file.read(1):
                raise _Refused(f"holds more than the limit of {limit >> 20} MiB. Divide it.")
            file.seek(0)
            unpickler = _PlainUnpickler(file)
            content = unpickler.load()
            _check_extent(content, unpickler.budget())
            return content
    except _Refused as refusal:
        raise LfanError(f"{path} {refusal}") from None
    except Exception as error:  # a damaged pickle can raise almost anything
        kind = "gzipped pickle" if gzipped else "pickle"
        raise LfanError(
            f"{path} cannot be read as a {kind} ({type(error).__name__}). Copy it again."
        ) from error


class _Refused(Exception):
    """Why a pickle is refused. The message is shown after the file's name."""


def _check_extent(content: Any, budget: int) -> None:
    """Walk the content level by level. A container that holds itself is too deep."""
    level = [content]
    for _ in range(MAX_PICKLE_DEPTH + 1):
        below: list[Any] = []
        for item in level:
            if isinstance(item, str | bytes | bytearray):
                budget -= len(item)
            elif isinstance(item, dict | list | tuple | set | frozenset):
                budget -= len(item)
                below += [*item, *item.values()] if isinstance(item, dict) else item
            elif isinstance(item, np.ndarray):
                budget -= math.prod(size or 1 for size in item.shape)  # an empty row still costs a step
            else:
                _check_number(item)
            if budget < 0:
                raise _Refused(_REPEATS)
        if not (level := below):
            return
    raise _Refused(f"is nested past the limit of {MAX_PICKLE_DEPTH} levels. {_REMEDY}")


def _check_keys(keys: Iterable[Any]) -> None:
    """Hashing a nested tuple can take for ever, or overflow the interpreter's stack."""
    for key in keys:
        if not isinstance(key, str | bytes | int | float | None):
            raise _Refused(f"has a key that is neither text nor a number. {_REMEDY}")
        _check_number(key)


def _check_number(item: Any) -> None:
    """Integers over 64 bits can be crafted to collide in a dict, and Python refuses to print huge ones."""
    if isinstance(item, int) and item.bit_length() > 64:
        raise _Refused(f"holds a number of more than 64 bits. {_REMEDY}")


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        if not isinstance(code, str) or np.dtype(code).kind not in "biufSU":
            raise _Refused(f"holds an array of something other than numbers or text. {_REMEDY}")
        self.dtype = np.dtype(code)


class _Attributes(dict[str, Any]):
    """A pickled object's attributes, kept as a plain dict."""

    def __init__(self) -> None:
        """Unlike `dict`, this takes no arguments, through which unchecked keys could enter."""


def _array(data: bytes | str, kind: _Dtype, shape: tuple[int, ...], order: Any = "C") -> np.ndarray:
    values = np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind.dtype)
    return values.reshape(shape, order=order)


def _array_from_buffer(data: bytes, kind: _Dtype, shape: Any, order: str, axes: Any = None) -> np.ndarray:
    if order == "K":  # numpy's spelling of a transposed array
        return _array(data, kind, shape).transpose(axes)
    return _array(data, kind, shape, order)


def _mapping(pairs: Any = ()) -> dict[Any, Any]:
    pairs = pairs.items() if isinstance(pairs, dict) else pairs
    _check_keys(key for key, _ in pairs)
    return dict(pairs)


def _set(members: Any = ()) -> set[Any]:
    _check_keys(members)
    return set(members)


def _storage(data: bytes) -> Any:
    """Torch pickles a tensor's values as a file of its own, which it would load with no restriction."""
    import torch

    storage = torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
    if storage._untyped_storage.nbytes() > len(data):
        raise ValueError("a tensor claims more values than it holds")
    return torch.empty(0, dtype=storage.dtype).set_(storage)


def _tensor(storage: Any, offset: int, shape: tuple[int, ...], strides: Any, *_: Any) -> np.ndarray:
    tensor = storage.as_strided(shape, strides, offset)
    if math.prod(tensor.shape) > len(storage):
        raise ValueError("a tensor claims more values than it holds")
    return tensor.numpy()


_STAND_INS: dict[str, Any] = {
    **dict.fromkeys(("builtins.list", "builtins.dict", "builtins.int", "numpy.ndarray")),  # never called
    "builtins.bytes": lambda: b"",
    "builtins.set": _set,
    "collections.Counter": _mapping,
    "collections.OrderedDict": _mapping,
    "collections.defaultdict": lambda factory=None: {},
    "_codecs.encode": lambda text, encoding: text.encode("latin1"),  # how protocol 2 spells bytes
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": lambda *_: np.empty(0),
    "numpy.core.multiarray.scalar": lambda kind, data: _array(data, kind, ()).item(),
    "numpy.core.numeric._frombuffer": _array_from_buffer,
    "torch.storage._load_from_bytes": _storage,
    "torch._utils._rebuild_tensor_v2": _tensor,
}


def _with_plain_keys(opcode: bytes, keys: slice, target: Callable[[Any], Any] | None = None) -> Any:
    """The opcode's usual step, after a check of the `keys` on the stack and of the dict that takes them."""
    step = pickle._Unpickler.dispatch[opcode[0]]

    def checked(unpickler: Any) -> None:
        _check_keys(unpickler.stack[keys])
        if target and not isinstance(target(unpickler), dict):
            raise ValueError("only a dict takes keys")
        step(unpickler)

    return checked


class _PlainUnpickler(pickle._Unpickler):
    """The pure-Python unpickler, whose opcodes can be replaced. The C one allocates any stated size."""

    stack: list[Any]
    read: Callable[[int], bytes]

    def __init__(self, file: IO[bytes] | gzip.GzipFile) -> None:
        super().__init__(file, encoding="latin1")  # keeps Python 2's arrays intact
        self.file, self.copied = file, 0

    def budget(self) -> int:
        """How many items the bytes read so far may expand to."""
        return FREE_EXPANSION + MAX_EXPANSION * self.file.tell()

    def _call(self, stand_in: Callable[..., Any], *arguments: Any) -> Any:
        """A few bytes can copy a large object many times, so the arguments count against the budget."""
        self.copied += sum(len(argument) for argument in arguments if isinstance(argument, Sized))
        if self.copied > self.budget():
            raise _Refused(_REPEATS)
        return stand_in(*arguments)

    def find_class(self, module: str, name: str) -> Any:
        if name == "Vocabulary":  # its module is whichever script made the file
            return _Attributes
        spelt = f"{module}.{name}".replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if spelt not in _STAND_INS:
            raise _Refused(f"asks for {module}.{name}, which could run code. {_REMEDY}")
        return partial(self._call, _STAND_INS[spelt])

    def _build(self) -> None:
        state = self.stack.pop()
        target = self.stack[-1]
        if isinstance(target, _Dtype):
            target.dtype = target.dtype.newbyteorder(state[1])
        elif isinstance(target, _Attributes):
            target.update(self._call(_mapping, state))
        elif isinstance(target, np.ndarray) and target.size == 0:  # as `_reconstruct` left it
            _, shape, kind, fortran, data = state
            values = self._call(_array, data, kind, shape, "F" if fortran else "C")
            checked: Any = (1, values.shape, values.dtype, False, values.tobytes())
            target.__setstate__(checked)
        elif not isinstance(target, dict):  # a state dict's `_metadata` is of no use here
            raise ValueError("this object takes no state")

    def _bytearray(self) -> None:
        """The standard opcode allocates the stated length before it reads, however short the file is."""
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch: ClassVar[dict[int, Any]] = pickle._Unpickler.dispatch | {
        pickle.BUILD[0]: _build,
        pickle.BYTEARRAY8[0]: _bytearray,
        pickle.SETITEM[0]: _with_plain_keys(pickle.SETITEM, slice(-2, -1), lambda self: self.stack[-3]),
        pickle.SETITEMS[0]: _with_plain_keys(
            pickle.SETITEMS, slice(0, None, 2), lambda self: self.metastack[-1][-1]
        ),
        pickle.DICT[0]: _with_plain_keys(pickle.DICT, slice(0, None, 2)),
        pickle.ADDITEMS[0]: _with_plain_keys(pickle.ADDITEMS, slice(None)),
        pickle.FROZENSET[0]: _with_plain_keys(pickle.FROZENSET, slice(None)),
    }
