"""The model folder: all that captioning needs, as JSON and safetensors, so that loading runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from lfan.config.former import with_former_defaults
from lfan.io.files import read_versioned, write_json
from lfan.io.tensors import reading_tensors, write_tensors
from lfan.metrics.cider import Rarity
from lfan.retrieval.bank import CORPUS, PROFILES, Bank
from lfan.runs.description import FORMAT_VERSION, ModelDescription
from lfan.runs.migrations import current_weight_names
from lfan.runtime.errors import LfanError
from lfan.text.vocabulary import Vocabulary

MODEL_FOLDER = "model"  # inside a run
DESCRIPTION, VOCABULARY = "model.json", "vocabulary.json"
WEIGHTS, RARITY = "weights.safetensors", "rarity.safetensors"
MODEL_FILES = [DESCRIPTION, VOCABULARY, WEIGHTS, RARITY, CORPUS, PROFILES]


@dataclass(frozen=True)
class SavedModel:
    """The folder's content, as plain data. `lfan.runs.building` makes a captioner of it."""

    description: ModelDescription
    vocabulary: Vocabulary
    rarity: Rarity
    bank: Bank | None = None
    weights: Mapping[str, Tensor] = field(default_factory=dict)  # any objective's begin with `objectives.`
    folder: Path = Path()  # where it was read from

    def weights_below(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): it for name, it in self.weights.items() if name.startswith(prefix)}

    def write(self, folder: Path, dtype: torch.dtype | None = None) -> None:
        self.vocabulary.save(folder / VOCABULARY)
        if self.bank:
            self.bank.write(folder)
        write_tensors(folder / RARITY, vars(self.rarity))
        weights = {
            name: it.to(dtype) if dtype and it.is_floating_point() else it
            for name, it in self.weights.items()
        }
        write_tensors(folder / WEIGHTS, weights)
        write_json(folder / DESCRIPTION, self.description.plain())  # last: it marks the folder as whole

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a run, or from a copy of its model folder."""
        folder, description = _folder_of(path), read_description(path)
        vocabulary = Vocabulary.load(folder / VOCABULARY)
        bank = Bank.read(folder) if description.model.corpus_stream else None
        with reading_tensors(folder / RARITY) as counts:
            rarity = Rarity(counts["hashes"].numpy(), counts["videos_with"].numpy(), int(counts["videos"]))
        with reading_tensors(folder / WEIGHTS) as weights:
            if broken := [name for name, tensor in weights.items() if tensor.isnan().any()]:
                raise ValueError(f"{broken[0]} holds NaN")
        return cls(description, vocabulary, rarity, bank, current_weight_names(weights), folder)


def read_description(path: Path) -> ModelDescription:
    """Of a run or a model folder, without loading its weights."""
    file = _folder_of(path) / DESCRIPTION
    header = read_versioned(file, "model", FORMAT_VERSION)
    return with_former_defaults(ModelDescription.parse(header | {"format_version": FORMAT_VERSION}, file))


def _folder_of(path: Path) -> Path:
    folder = path if (path / DESCRIPTION).is_file() else path / MODEL_FOLDER
    if not (folder / DESCRIPTION).is_file():
        raise LfanError(
            f"{path} holds no trained model. Name a run that has finished an epoch, or its "
            f"`{MODEL_FOLDER}` folder."
        )
    return folder
