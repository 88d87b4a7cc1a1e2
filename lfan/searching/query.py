"""A sentence's embedding, by SigLIP 2's text tower.

Through transformers, the tower and its tokenizer take over a gigabyte. Most of that is the table of 256,000
tokens, of which a sentence needs a few rows, so here it stays on the disk.
"""

import json
import unicodedata
from collections.abc import Sequence

import torch
from safetensors import safe_open
from sentencepiece import SentencePieceProcessor
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.features.extractors.int8 import quantize
from lfan.features.extractors.siglip import WEIGHTS
from lfan.features.extractors.siglip_network import Layer, TowerShape, with_own_names
from lfan.pretrained.hub_files import hub_folder, loading_from_hub
from lfan.runtime.memory import reusing_memory

SETTINGS = ("config.json", "tokenizer.model")
PREFIX = "text_model."
CPU = torch.device("cpu")


class QueryEncoder:
    """It runs on the CPU, since one sentence is little work."""

    def __init__(self, model: str) -> None:
        folder = hub_folder(model, SETTINGS, WEIGHTS)
        self._file = folder / WEIGHTS[0]
        # Quantizing leaves up to 130 MB of holes in the heap, which `reusing_memory` gives back.
        with loading_from_hub(model), reusing_memory():
            shape = TowerShape(**json.loads((folder / "config.json").read_bytes())["text_config"])
            self._tokenizer = SentencePieceProcessor(model_proto=(folder / "tokenizer.model").read_bytes())
            self._positions = self._read("embeddings.position_embedding.")["weight"]
            with torch.device("meta"):
                self._layers = nn.Sequential(*(Layer(shape) for _ in range(shape.num_hidden_layers)))
                self._norm, self._head = shape.norm(), nn.Linear(shape.hidden_size, shape.hidden_size)
            self._norm.load_state_dict(self._read("final_layer_norm."), assign=True)
            self._head.load_state_dict(self._read("head."), assign=True)
            for number, layer in enumerate(self._layers):  # one by one, so that only one is held in float32
                layer.load_state_dict(with_own_names(self._read(f"encoder.layers.{number}.")), assign=True)
                quantize(layer, CPU)

    @torch.inference_mode()
    def __call__(self, sentences: Sequence[str]) -> Tensor:
        """[B, D], of unit length."""
        with safe_open(self._file, "pt") as held:
            table = held.get_slice(f"{PREFIX}embeddings.token_embedding.weight")
            tokens = torch.stack([table[token] for each in sentences for token in self.tokens(each)])
        last = self._layers(tokens.unflatten(0, (len(sentences), -1)) + self._positions)[:, -1]
        return F.normalize(self._head(self._norm(last)))

    def tokens(self, sentence: str) -> list[int]:
        """As the tower was trained: in lower case, and cut or padded to one length."""
        text = " ".join(unicodedata.normalize("NFC", sentence).lower().split())
        length, tokenizer = len(self._positions), self._tokenizer
        tokens = [*tokenizer.encode(text.encode(errors="replace"))[: length - 1], tokenizer.eos_id()]
        return tokens + [tokenizer.pad_id()] * (length - len(tokens))

    def _read(self, prefix: str) -> dict[str, Tensor]:
        """Vectors are copied, or they would keep the file's pages of the quantized matrices in memory."""
        with safe_open(self._file, "pt") as held:
            names = [name for name in held.keys() if name.startswith(PREFIX + prefix)]  # noqa: SIM118
            views = {name.removeprefix(PREFIX + prefix): held.get_tensor(name) for name in names}
        return {name: view.to(torch.float32, copy=view.ndim == 1) for name, view in views.items()}
