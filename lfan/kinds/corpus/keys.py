"""Captions to vectors, in the space that an image-text model shares with its frame features."""

import hashlib
import json
from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.features.extractors.hub import hub_loading
from lfan.io.files import atomic_path
from lfan.pretrained.hub_files import NO_CODE, hub_folder
from lfan.runtime.devices import mixed_precision
from lfan.runtime.errors import LfanError
from lfan.runtime.products import fast_products
from lfan.runtime.progress import track

GROUPS_PER_FILE = 256  # bounds the work that a kill can lose
CAPTIONS_PER_PASS = 128
MODEL_TYPES = ("clip", "xclip", "siglip", "siglip2")


class CaptionEmbedder:
    """The text tower of a Hub model. Its weights are loaded only if `cache` lacks something.

    `digest` is that of the weights, so that new ones under the same name don't find the old ones' keys.
    """

    def __init__(
        self, model: str, mixed: bool, device: torch.device, cache: Path, digest: str | None = None
    ) -> None:
        self.model, self.mixed, self.device, self.cache, self.digest = model, mixed, device, cache, digest

    def keys(self, groups: Sequence[Sequence[str]]) -> np.ndarray:
        """For each group, the mean of its captions' unit-length embeddings: [groups, D]."""
        firsts = range(0, len(groups), GROUPS_PER_FILE)
        return np.concatenate(
            [self._cached(groups[at : at + GROUPS_PER_FILE]) for at in track(firsts, "Embedding captions")]
        )

    def _cached(self, groups: Sequence[Sequence[str]]) -> np.ndarray:
        digest = hashlib.sha256(
            json.dumps([self.model, self.digest, self.mixed, groups]).encode()
        ).hexdigest()
        path = self.cache / f"{digest[:32]}.npy"
        if not path.exists():
            vectors = self._embed([caption for group in groups for caption in group])
            keys = torch.stack([part.mean(dim=0) for part in vectors.split(list(map(len, groups)))])
            with atomic_path(path) as temporary, temporary.open("wb") as file:
                np.save(file, keys.half().numpy())
        try:
            return np.load(path).astype(np.float32)
        except (ValueError, EOFError) as error:
            raise LfanError(f"{path} is damaged. Delete it, and it will be made again.") from error

    @torch.inference_mode()
    @fast_products()
    def _embed(self, captions: Sequence[str]) -> Tensor:
        tokenizer, tower = self._loaded
        limit = tower.config.text_config.max_position_embeddings
        # SigLIP was trained on lower case, and reads a text off the last of a fixed number of tokens.
        is_siglip = tower.config.model_type.startswith("siglip")
        texts, padding = (
            ([each.lower() for each in captions], "max_length") if is_siglip else (captions, False)
        )
        tokens = list(
            map(tuple, tokenizer(texts, padding=padding, truncation=True, max_length=limit)["input_ids"])
        )
        vectors: dict[tuple[int, ...], Tensor] = {}
        # Captions of one length go together, so that no work is spent on padding.
        for _, of_length in groupby(sorted(set(tokens), key=lambda ids: (len(ids), ids)), key=len):
            rows = list(of_length)
            for first in range(0, len(rows), CAPTIONS_PER_PASS):
                batch = rows[first : first + CAPTIONS_PER_PASS]
                with mixed_precision(self.mixed, self.device):
                    pooled = tower.text_model(input_ids=torch.tensor(batch, device=self.device)).pooler_output
                    embedded = pooled if is_siglip else tower.text_projection(pooled)
                vectors.update(zip(batch, F.normalize(embedded.float(), dim=-1).cpu(), strict=True))
        return torch.stack([vectors[ids] for ids in tokens])

    @cached_property
    def _loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModel, AutoTokenizer

        folder = hub_folder(self.model)
        with hub_loading(self.model):
            tower = AutoModel.from_pretrained(folder, dtype="float32", **NO_CODE)
            if tower.config.model_type not in MODEL_TYPES:
                raise LfanError(f"{self.model} does not embed text. Choose a CLIP, X-CLIP or SigLIP stream.")
            del tower.vision_model
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=False), tower.to(self.device)
