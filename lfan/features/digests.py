"""Identifying extractors' weights by content, since a path or a Hub id can come to name other weights."""

import hashlib
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from lfan.features.extractors import EXTRACTORS
from lfan.features.recipe import Recipe


def weights_digests(recipe: Recipe, streams: Iterable[str] | None = None) -> dict[str, str]:
    """The SHA-256 of each stream's weight file; for sharded weights, that of the shards' digests.

    A Hub model, a copy of it in a folder, and a new commit with the same weights all have one digest.
    Nothing is downloaded. A stream is left out if its weights are random, unknown or not on this machine.
    """
    digests = {}
    for name in recipe.streams if streams is None else streams:
        config = recipe.streams[name]
        files = EXTRACTORS[config.type].weight_files(config)
        with suppress(OSError):  # loading the weights reports it
            if files and all(file.is_file() for file in files):
                first, *rest = map(_file_digest, files)
                digests[name] = (
                    hashlib.sha256("".join([first, *rest]).encode()).hexdigest() if rest else first
                )
    return digests


def _file_digest(file: Path) -> str:
    # The Hub's cache links each large file to a blob that is named after its SHA-256.
    if file.is_symlink() and (blob := re.search(r"/blobs/([0-9a-f]{64})$", file.readlink().as_posix())):
        return blob[1]
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
