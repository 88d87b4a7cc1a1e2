"""safetensors files, which hold no code."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from lfan.io.files import atomic_path, reading
from lfan.runtime.errors import LfanError


def write_tensors(path: Path, values: Mapping[str, Any]) -> None:
    # Copies, because safetensors refuses tensors that share memory, as those of cuDNN's recurrent layers do.
    tensors = {
        name: torch.as_tensor(value).to("cpu", copy=True).contiguous() for name, value in values.items()
    }
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors))


@contextmanager
def reading_tensors(path: Path) -> Iterator[dict[str, torch.Tensor]]:
    """The block checks the tensors. What it raises over them is reported as damage to the file."""
    with reading(path):
        path.open("rb").close()  # safetensors calls every file that it cannot open missing
    with blaming(path):
        yield load_file(path)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
        raise LfanError(
            f"{path} is damaged or belongs to another model ({str(error)[:200]}). Copy the folder again."
        ) from error
