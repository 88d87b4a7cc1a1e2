"""The model folder: all that captioning needs, as JSON and safetensors, so that loading runs no code."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from lfan.checkpoint.description import Description
from lfan.checkpoint.upgrade import FORMAT_VERSION, upgrade
from lfan.io.files import read_versioned, write_json
from lfan.io.tensors import blaming, reading_tensors, write_tensors
from lfan.kinds import Network
from lfan.kinds.corpus import CORPUS, CaptionCorpus
from lfan.metrics.cider import Rarity
from lfan.models.decoders import DECODERS
from lfan.ranking.corrections import CORRECTIONS, STREAM, THUMBNAILS, Corrections
from lfan.ranking.profiles import PROFILES
from lfan.ranking.ranker import RARITY, VOCABULARY, read_rarity
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.text.vocabulary import Vocabulary

MODEL_FOLDER = "model"  # inside a run
DESCRIPTION, TRAINED_ON, WEIGHTS = "model.json", "trained_on.json", "weights.safetensors"
MODEL_FILES = [
    DESCRIPTION,
    VOCABULARY,
    WEIGHTS,
    RARITY,
    CORPUS,
    PROFILES,
    CORRECTIONS,
    THUMBNAILS,
    TRAINED_ON,
]
OBJECTIVES = "objectives."  # before the names of weights that only training needs


@dataclass(frozen=True)
class Checkpoint:
    """The folder's content, as plain data."""

    description: Description
    vocabulary: Vocabulary
    rarity: Rarity
    corpus: CaptionCorpus = field(default_factory=CaptionCorpus)
    weights: Mapping[str, Tensor] = field(default_factory=dict)
    folder: Path = Path()  # where it was read from
    corrections: Corrections = field(default_factory=Corrections)

    def random_network(self) -> Network:
        model = self.description.model
        streams = {name: shape for name, shape in self.description.streams.items() if name != STREAM}
        return model.kind(model, streams, self.vocabulary, self.rarity, self.corpus)

    def network(self, device: str = "cpu") -> Network:
        """With the saved weights, ready to caption."""
        with blaming(self.folder / WEIGHTS):
            network = self.random_network()
            network.load_state_dict(self.own_weights())
        if self.corrections:
            network.keep(self.corrections)
        return network.to(pick_device(device)).eval()

    def as_published(self) -> Self | None:
        """Without its training, if it can caption so: a vision-language model that reads its own tokens."""
        model = self.description.model
        if not (model.decoder and DECODERS[model.decoder.type].captions_untrained):
            return None
        if any(not name.startswith("decoder.language.") for name in self.own_weights()):
            return None
        model = model.model_copy(update={"decoder": model.decoder.model_copy(update={"tuning": "frozen"})})
        return replace(self, description=self.description.model_copy(update={"model": model}), weights={})

    def own_weights(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.weights.items() if not name.startswith(OBJECTIVES)}

    def weights_below(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): it for name, it in self.weights.items() if name.startswith(prefix)}

    def parameter_count(self) -> int:
        """The network's and its objectives'."""
        return sum(
            it.numel() for it in [*self.network().parameters(), *self.weights_below(OBJECTIVES).values()]
        )

    def write(self, folder: Path, dtype: torch.dtype | None = None) -> None:
        self.vocabulary.save(folder / VOCABULARY)
        if self.corpus:
            self.corpus.write(folder)
        if self.corrections:
            self.corrections.write(folder)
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
        folder, description = folder_of(path), read_description(path)
        vocabulary = Vocabulary.load(folder / VOCABULARY)
        corpus = CaptionCorpus.read(folder) if description.model.kind.uses_corpus else CaptionCorpus()
        rarity = read_rarity(folder)
        with reading_tensors(folder / WEIGHTS) as weights:
            if broken := [name for name, tensor in weights.items() if tensor.isnan().any()]:
                raise ValueError(f"{broken[0]} holds NaN")
        corrections = Corrections.read(folder)
        return cls(description, vocabulary, rarity, corpus, upgrade("weights", weights), folder, corrections)


def read_description(path: Path) -> Description:
    """Of a run or a model folder, without loading its weights."""
    file = folder_of(path) / DESCRIPTION
    stored = upgrade("settings", read_versioned(file, "model", FORMAT_VERSION))
    return Description.parse(stored | {"format_version": FORMAT_VERSION}, file)


def folder_of(path: Path) -> Path:
    folder = path if (path / DESCRIPTION).is_file() else path / MODEL_FOLDER
    if not (folder / DESCRIPTION).is_file():
        raise LfanError(
            f"{path} holds no trained model. Name a run that has finished an epoch, or its "
            f"`{MODEL_FOLDER}` folder."
        )
    return folder
