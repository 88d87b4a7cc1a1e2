"""Getting pretrained weights, and saying where to find them when that fails."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import torch
from pydantic import AfterValidator
from safetensors.torch import load_file

from lfan.io.pickles import read_plain_pickle
from lfan.runtime.errors import LfanError

PRETRAINED = "pretrained"
RANDOM = "random"

log = logging.getLogger(__name__)


def is_url(source: str) -> bool:
    return source.startswith(("http://", "https://"))


def _anchor_file(source: str) -> str:
    # The path is made absolute because `lfan caption` uses the recipe later, from any working directory.
    named = source in (PRETRAINED, RANDOM) or is_url(source)
    return source if named else str(Path(source).expanduser().absolute())


def _anchor_folder(model: str) -> str:
    return str(Path(model).absolute()) if (Path(model) / "config.json").is_file() else model


# `pretrained` (the publisher's), `random`, a file or a URL.
Weights = Annotated[str, AfterValidator(_anchor_file)]
# A Hub id, or a folder that holds a copy.
HubModel = Annotated[str, AfterValidator(_anchor_folder)]


@contextmanager
def loading(what: str, remedy: str) -> Iterator[None]:
    """Turn any failure into an LfanError. Each library raises its own types for missing or wrong weights."""
    try:
        yield
    except LfanError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:300] or type(error).__name__
        raise LfanError(f"Cannot load the weights of {what} ({cause}). {remedy}") from error


def loading_from_hub(model: str) -> AbstractContextManager[None]:
    if Path(model).is_dir():
        return loading(model, "Check that the folder holds all of the model's files.")
    remedy = (
        f"Check the name and the connection. Offline, run `hf download {model}` on a connected machine and "
        "copy its Hugging Face cache (HF_HOME) here, or set `model` to a folder that holds those files."
    )
    return loading(model, remedy)


def local_file(source: str) -> Path:
    """The file itself, or where a URL's download is kept."""
    if not is_url(source):
        return Path(source)
    # Different URLs often share a file name, so a hash goes first. The suffix later picks the loader.
    name = f"{hashlib.sha256(source.encode()).hexdigest()[:12]}-{Path(urlsplit(source).path).name}"
    return Path(torch.hub.get_dir()) / "checkpoints" / name


def hub_weight_files(model: str) -> list[Path]:
    """The weight files of a model folder, or of a Hub model as far as it is cached. Nothing is downloaded."""
    from huggingface_hub import try_to_load_from_cache

    for name in ("model.safetensors", "pytorch_model.bin"):  # in the loaders' order of preference
        folder = Path(model)
        if not folder.is_dir():
            try:
                cached = [try_to_load_from_cache(model, each) for each in (name, f"{name}.index.json")]
            except ValueError:  # not a Hub id; loading it says so
                return []
            if not (found := [each for each in cached if isinstance(each, str)]):
                continue
            folder = Path(found[0]).parent
        if files := sorted(folder.glob(name)) or sorted(folder.glob(name.replace(".", "-*-of-*."))):
            return files
    return []


def read_state_dict(source: str) -> dict[str, Any]:
    """Tensors from a file or a URL. No code in the file is run."""
    if is_url(source):
        cached = local_file(source)
        if not cached.exists():
            cached.parent.mkdir(parents=True, exist_ok=True)
            log.info("Downloading %s", source)
            torch.hub.download_url_to_file(source, str(cached))
        source = str(cached)
    if not Path(source).is_file():  # a pipe or a device may never end
        raise FileNotFoundError(f"there is no file {source}")
    if source.endswith(".safetensors"):
        return load_file(source)
    if source.endswith(".pkl"):
        return read_plain_pickle(Path(source))
    return torch.load(source, map_location="cpu", weights_only=True)
