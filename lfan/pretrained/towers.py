"""Fetching only the vision tower of a pinned model, whose text tower is three quarters of its file."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from huggingface_hub import constants, hf_hub_url
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status

from lfan.io.files import atomic_path
from lfan.pretrained.hub_files import hub_weight_files, loading_from_hub, name_and_revision
from lfan.pretrained.weights import file_digest
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track

WHOLE, PREFIX = "model.safetensors", "vision_model."
MEBIBYTE = 2**20


class Digests(NamedTuple):
    whole: str
    tower: str  # of the file that is written here. The Hub has no checksum of a part.


BY_COMMIT = {
    "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2": Digests(
        whole="612923381c76ec5a9bed335d1c48827e3f2e506ac31b044b63b2031fadee6a0b",
        tower="c972b61fd75a69c7c2b64489d249f240698c514aff2644c88b763d163b7dd555",
    )
}


class _NoRanges(Exception):
    pass


def digest_of_whole(digest: str) -> str:
    """A tower gives the features that its whole file gives, so stores and models know both by one digest."""
    return next((each.whole for each in BY_COMMIT.values() if each.tower == digest), digest)


def cached_tower(model: str) -> Path | None:
    """Its file, if that is here and sound. Nothing is downloaded."""
    digests, file = _digests_of(model), _place(model)
    return file if digests and file.is_file() and file_digest(file) == digests.tower else None


def tower_file(model: str) -> Path | None:
    """None if the whole file is to be used: it is cached, or isn't pinned, or its server has no ranges."""
    if (file := cached_tower(model)) or not _digests_of(model) or hub_weight_files(model, [WHOLE]):
        return file
    with loading_from_hub(model):
        try:
            _fetch(model)
        except _NoRanges:
            return None
    if not (file := cached_tower(model)):
        raise LfanError(f"The download of {model} is damaged. Check the connection, and try again.")
    return file


def _digests_of(model: str) -> Digests | None:
    return None if Path(model).is_dir() else BY_COMMIT.get(name_and_revision(model)[1])


def _place(model: str) -> Path:
    """In the model's folder of the cache, so that it is copied and deleted with the rest."""
    name, commit = name_and_revision(model)
    repository = "--".join(["models", *name.split("/")])
    return Path(constants.HF_HUB_CACHE, repository, "lfan", f"{commit}-vision.safetensors")


def _fetch(model: str) -> None:
    """A safetensors file is the length of its header, that JSON, and the tensors' bytes."""
    name, commit = name_and_revision(model)
    url = hf_hub_url(name, WHOLE, revision=commit)
    with _range(url, 0, MEBIBYTE) as chunks:
        opening = next(chunks)
    data = 8 + int.from_bytes(opening[:8], "little")
    tensors = {key: it for key, it in json.loads(opening[8:data]).items() if key.startswith(PREFIX)}
    first, *_, last = sorted(offset for it in tensors.values() for offset in it["data_offsets"])
    for tensor in tensors.values():
        tensor["data_offsets"] = [offset - first for offset in tensor["data_offsets"]]
    header = json.dumps(tensors).encode()
    header += b" " * (-len(header) % 8)
    with (
        _range(url, data + first, data + last) as chunks,
        atomic_path(_place(model)) as temporary,
        temporary.open("wb") as file,
    ):
        file.write(len(header).to_bytes(8, "little") + header)
        for _ in track(range(math.ceil((last - first) / MEBIBYTE)), f"Downloading {name}, in MiB"):
            file.writelines(islice(chunks, 1))


@contextmanager
def _range(url: str, start: int, stop: int) -> Iterator[Iterator[bytes]]:
    """Those bytes, a mebibyte at a time."""
    headers = build_hf_headers() | {"Range": f"bytes={start}-{stop - 1}", "Accept-Encoding": "identity"}
    timeout = constants.HF_HUB_DOWNLOAD_TIMEOUT
    with get_session().stream("GET", url, headers=headers, timeout=timeout, follow_redirects=True) as reply:
        hf_raise_for_status(reply)
        if reply.status_code != 206:
            raise _NoRanges
        yield reply.iter_bytes(MEBIBYTE)
