"""Getting pretrained weights, and saying where to find them when that fails."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import torch
from huggingface_hub import constants
from pydantic import AfterValidator
from safetensors.torch import load_file

from lfan.io.files import read_json_as, write_json
from lfan.io.pickles import read_plain_pickle
from lfan.runtime.errors import LfanError

PRETRAINED = "pretrained"
RANDOM = "random"
REMEMBERED_BYTES = 2**20  # a smaller file is hashed each time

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
# A Hub id, with or without @REVISION, or a folder that holds a copy.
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


def local_file(source: str) -> Path:
    """The file itself, or where a URL's download is kept."""
    if not is_url(source):
        return Path(source)
    # Different URLs often share a file name, so a hash goes first. The suffix later picks the loader.
    name = f"{hashlib.sha256(source.encode()).hexdigest()[:12]}-{Path(urlsplit(source).path).name}"
    return Path(torch.hub.get_dir()) / "checkpoints" / name


def file_digest(file: Path) -> str:
    """Its SHA-256. A large file is read once for each path, size and modification time."""
    status = file.stat()
    if status.st_size < REMEMBERED_BYTES:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    return _remembered_digest(file.resolve(), f"{status.st_size} bytes at {status.st_mtime_ns}")


@cache
def _remembered_digest(file: Path, state: str) -> str:
    record = Path(constants.HF_ASSETS_CACHE, "lfan", f"{hashlib.sha256(bytes(file)).hexdigest()}.json")
    with suppress(LfanError, KeyError):
        return read_json_as(record, dict[str, str])[state]
    with file.open("rb") as content:
        digest = hashlib.file_digest(content, "sha256").hexdigest()
    with suppress(LfanError):  # a read-only cache costs only time
        write_json(record, {state: digest})
    return digest


def read_state_dict(source: str, sha256: str = "") -> dict[str, Any]:
    """Tensors from a file, or from a URL whose content's SHA-256 begins with `sha256`. No code is run."""
    file = local_file(source)
    if is_url(source):
        with suppress(Exception):  # a download that is damaged is made again, like one that is missing
            if not sha256 or file_digest(file).startswith(sha256):
                return read_state_dict(str(file))
        file.parent.mkdir(parents=True, exist_ok=True)
        log.info("Downloading %s", source)
        torch.hub.download_url_to_file(source, str(file), hash_prefix=sha256)
    if not file.is_file():  # a pipe or a device may never end
        raise FileNotFoundError(f"there is no file {file}")
    if file.suffix == ".safetensors":
        return load_file(file)
    if file.suffix == ".pkl":
        return read_plain_pickle(file)
    return torch.load(file, map_location="cpu", weights_only=True)
