"""safetensors files, which hold no code. Reading them as arrays needs no torch."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import SafetensorError

from lfan.io.files import atomic_path, reading
from lfan.runtime.errors import LfanError

if TYPE_CHECKING:
    from torch import Tensor


def write_tensors(path: Path, values: Mapping[str, Any]) -> None:
    import torch
    from safetensors.torch import save

    # Copies, because safetensors refuses tensors that share memory, as those of cuDNN's recurrent layers do.
    tensors = {
        name: torch.as_tensor(value).to("cpu", copy=True).contiguous() for name, value in values.items()
    }
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors))


def reading_tensors(path: Path) -> AbstractContextManager[dict[str, "Tensor"]]:
    from safetensors.torch import load_file

    return _reading(path, load_file)


def reading_arrays(path: Path) -> AbstractContextManager[dict[str, np.ndarray]]:
    from safetensors.numpy import load_file

    return _reading(path, load_file)


@contextmanager
def _reading(path: Path, load: Callable[[Path], dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The block checks the tensors. What it raises over them is reported as damage to the file."""
    with reading(path):
        path.open("rb").close()  # safetensors calls every file that it cannot open missing
    with blaming(path):
        yield load(path)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise LfanError(
            f"{path} is damaged or belongs to another model ({str(error)[:200]}). Copy the folder again."
        ) from error
