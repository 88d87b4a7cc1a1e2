"""Identifying extractors' weights by content, since a path or a Hub id can come to name other weights."""

import hashlib
from collections.abc import Iterable
from contextlib import suppress

from lfan.features.extractors import EXTRACTORS
from lfan.features.recipe import Recipe
from lfan.pretrained.towers import digest_of_whole
from lfan.pretrained.weights import file_digest


def weights_digests(recipe: Recipe, streams: Iterable[str] | None = None) -> dict[str, str]:
    """The SHA-256 of each stream's weight file; for sharded weights, that of the shards' digests.

    A Hub model, a copy of it in a folder, and a new commit with the same weights all have one digest.
    Nothing is downloaded. A stream is left out if its weights are random, unknown or not on this machine.
    """
    digests = {}
    for name in recipe.streams if streams is None else streams:
        config = recipe.streams[name]
        with suppress(OSError):  # loading the weights reports it
            files = EXTRACTORS[config.type].weight_files(config)
            if files and all(file.is_file() for file in files):
                first, *rest = (digest_of_whole(file_digest(file)) for file in files)
                digests[name] = (
                    hashlib.sha256("".join([first, *rest]).encode()).hexdigest() if rest else first
                )
    return digests
