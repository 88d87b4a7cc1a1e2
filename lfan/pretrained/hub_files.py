"""The files of a Hub model on this machine, verified by their content.

The Hub is asked only for what its cache lacks or holds damaged, so a cached model needs no connection.
"""

import hashlib
import logging
import re
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from huggingface_hub import constants
from huggingface_hub.errors import RemoteEntryNotFoundError
from safetensors import SafetensorError, safe_open

from lfan.pretrained.weights import file_digest, loading
from lfan.runtime.errors import LfanError

# These names stand for one commit, unless they are written as NAME@REVISION.
PINNED = {"google/siglip2-base-patch16-224": "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"}
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # in the loaders' order of preference
IMAGE_SETTINGS = ("config.json", "preprocessor_config.json", "*processor_config.json")
TEXT_SETTINGS = ("config.json", "tokenizer_config.json", "*.json", "*.txt", "*.model", "*.jinja")
# A model's config can name code in two ways: as its own classes, and as a Hub kernel for its attention.
NO_CODE: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": None}

log = logging.getLogger(__name__)


def hub_folder(model: str, settings: Sequence[str] = TEXT_SETTINGS, weights: Sequence[str] = WEIGHTS) -> Path:
    """The local folder of `model`, which is NAME, NAME@REVISION or a folder.

    It holds the first of `weights` that the model has, and the files that match `settings`. A cached model
    counts as complete once it has the weights and those `settings` that have no `*`.
    """
    landmarks = [*_required(settings), *weights]
    with loading_from_hub(model):
        folder = _cached(model, landmarks)
        damaged = _damaged(folder, settings, weights) if folder else []
        if not Path(model).is_dir() and (damaged or not _is_complete(model, folder, settings, weights)):
            _fetch(model, folder, settings, weights, damaged)
        if (folder := _cached(model, landmarks)) is None:
            raise FileNotFoundError(f"it has no {landmarks[0]}")
        if damaged := _damaged(folder, settings, weights):
            raise LfanError(
                f"{folder / damaged[0]} is damaged. Check the disk, and copy or download it again."
            )
        return folder


def hub_weight_files(model: str, weights: Sequence[str] = WEIGHTS) -> list[Path]:
    """The weight files of a model folder, or of a Hub model if they are cached. Nothing is downloaded."""
    with suppress(ValueError):  # not a Hub id; loading it says so
        if folder := _cached(model, ["config.json", *weights]):
            return [folder / name for name in _weights_among(_names_in(folder), weights)]
    return []


def loading_from_hub(model: str) -> AbstractContextManager[None]:
    if Path(model).is_dir():
        return loading(model, "Check that the folder holds all of the model's files.")
    name, revision = name_and_revision(model)
    remedy = (
        f"Check the name and the connection. Offline, run `hf download {name} --revision {revision}` on a "
        "connected machine and copy its Hugging Face cache (HF_HOME) here, or set `model` to a folder that "
        "holds those files."
    )
    return loading(model, remedy)


def name_and_revision(model: str) -> tuple[str, str]:
    name, _, revision = model.partition("@")
    return name, revision or PINNED.get(name, "main")


def _cached(model: str, any_of: Sequence[str]) -> Path | None:
    if Path(model).is_dir():
        return Path(model)
    name, revision = name_and_revision(model)
    found = (hub.try_to_load_from_cache(name, file, revision=revision) for file in any_of)
    return next((Path(file).parent for file in found if isinstance(file, str)), None)


def _is_complete(model: str, folder: Path | None, settings: Sequence[str], weights: Sequence[str]) -> bool:
    """The cache also remembers which files a model does not have."""
    if folder is None:
        return False
    name, _ = name_and_revision(model)
    known = (hub.try_to_load_from_cache(name, file, revision=folder.name) for file in _required(settings))
    return all(known) and bool(not weights or _weights_among(_names_in(folder), weights))


def _fetch(
    model: str, folder: Path | None, settings: Sequence[str], weights: Sequence[str], damaged: Sequence[str]
) -> None:
    name, revision = name_and_revision(model)
    revision = folder.name if folder else revision  # a cached commit is mended, not replaced by a newer one
    attempt = loading_from_hub(model)
    if folder and damaged:
        log.warning("%s is damaged, so it has to be downloaded again.", folder / damaged[0])
        remedy = "is damaged, and cannot be downloaded again. That needs a connection and a writable cache."
        attempt = loading(model, f"{folder / damaged[0]} {remedy}")
    with attempt:
        # `snapshot_download` would wait for ever on a Hub that never answers.
        listing = hub.HfApi().model_info(name, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
        published = [each.rfilename for each in listing.siblings or () if "/" not in each.rfilename]
        if weights and not _weights_among(published, weights):
            raise LfanError(f"{model} has no {' or '.join(weights)}. Choose a model with such weights.")
        # The required files come last, so that an interrupted download never looks complete.
        required = _required(settings)
        for file in [*(it for it in _wanted(published, settings, weights) if it not in required), *required]:
            with suppress(RemoteEntryNotFoundError):
                hub.hf_hub_download(name, file, revision=revision, force_download=file in damaged)


def _damaged(folder: Path, settings: Sequence[str], weights: Sequence[str]) -> list[str]:
    return [name for name in _wanted(_names_in(folder), settings, weights) if not _is_sound(folder / name)]


def _is_sound(file: Path) -> bool:
    """The cache links each file to a blob that is named after its SHA-256 or, if it is small, its Git id."""
    blob = file.is_symlink() and re.search(r"/blobs/([0-9a-f]{64}|[0-9a-f]{40})$", file.readlink().as_posix())
    if blob and len(blob[1]) == 64:
        return file_digest(file) == blob[1]
    if blob:
        return hashlib.sha1(b"blob %d\0" % file.stat().st_size + file.read_bytes()).hexdigest() == blob[1]
    # Without links there is no checksum, but this format states its own length.
    with suppress(SafetensorError), safe_open(file, "pt") if file.suffix == ".safetensors" else nullcontext():
        return True
    return False


def _required(settings: Sequence[str]) -> list[str]:
    return [name for name in settings if "*" not in name]


def _names_in(folder: Path) -> list[str]:
    return sorted(file.name for file in folder.iterdir() if file.is_file())


def _wanted(names: Collection[str], settings: Sequence[str], weights: Sequence[str]) -> list[str]:
    patterns = [*settings, *(f"{name}.index.json" for name in weights)]
    small = [name for name in names if any(fnmatch(name, pattern) for pattern in patterns)]
    return [*small, *_weights_among(names, weights)]


def _weights_among(names: Collection[str], weights: Sequence[str]) -> list[str]:
    """The first of `weights` that is there, as one file or as all of its shards."""
    for file in weights:
        if file in names:
            return [file]
        shards = sorted(name for name in names if fnmatch(name, file.replace(".", "-*-of-*[0-9].")))
        if shards and len(shards) >= int(Path(shards[0]).stem.rpartition("-")[2]):
            return shards
    return []
