"""A model's digest. Listings and subtitle records hold it, so for a saved model it must never change."""

import hashlib
import json
from pathlib import Path

import torch

from lfan.decoding.search import SearchConfig
from lfan.features.recipe import Recipe
from lfan.io.tensors import reading_tensors
from lfan.kinds import Network


def model_digest(network: Network, weights: Path, search: SearchConfig, recipe: Recipe) -> str:
    """Of the search, int8, a prompt and the `weights` file's tensors, in the network's order and types."""
    digest = hashlib.sha256(json.dumps(search.plain(), sort_keys=True).encode())
    for name, extractor in recipe.streams.items():
        if getattr(extractor, "int8", None) is False:
            digest.update(f"{name} without int8".encode())
    digest.update(getattr(network.config.decoder, "prompt", "").encode())
    state = network.state_dict()
    with reading_tensors(weights) as stored:
        dropped = sorted(stored.keys() - state.keys())
        for name, tensor in state.items():
            # A buffer that the network no longer has came first in its module.
            for former in [each for each in dropped if name.startswith(each.rpartition(".")[0] + ".")]:
                digest.update(stored[former].flatten().view(torch.uint8).numpy().data)
                dropped.remove(former)
            kept = tensor if tensor.is_floating_point() else stored.get(name, tensor)
            digest.update(kept.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
    return digest.hexdigest()
