"""The model folder: all that captioning needs, as JSON and safetensors, so that loading runs no code."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import torch
from pydantic import model_validator
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from lfan.config.schema import Config
from lfan.decoding.search import SearchConfig
from lfan.extraction.recipe import Recipe
from lfan.inference.size_check import require_no_larger
from lfan.io.files import atomic_path, read_json, read_versioned, write_json
from lfan.metrics.cider import Rarity
from lfan.metrics.profiles import Profiles
from lfan.models.captioning import CaptioningModel, ModelConfig
from lfan.runtime.errors import LfanError
from lfan.structures import StreamShape
from lfan.text.vocabulary import Vocabulary

FORMAT_VERSION = 1
MODEL_FOLDER = "model"  # inside a run
DESCRIPTION, VOCABULARY, WEIGHTS = "model.json", "vocabulary.json", "weights.safetensors"
RARITY, CORPUS, PROFILES = "rarity.safetensors", "corpus.json", "profiles.safetensors"


class ModelDescription(Config):
    format_version: int = FORMAT_VERSION
    recipe: Recipe | None
    streams: dict[str, StreamShape]
    model: ModelConfig
    search: SearchConfig
    glosses: tuple[str, ...] = ()  # the gloss head's classes, after the blank

    @model_validator(mode="after")
    def _streams_are_the_recipes(self) -> Self:
        if self.recipe and set(self.streams) - set(self.recipe.streams):
            raise ValueError("`streams` names one that the recipe does not make")
        return self

    def gloss_ids(self) -> dict[str, int]:
        return {gloss: index for index, gloss in enumerate(self.glosses, start=1)}


class _Corpus(Config):
    entries: dict[str, list[str]]


@dataclass(frozen=True)
class SavedModel:
    """`entries` has the caption corpus's ids in key order. It keeps their captions only without a decoder."""

    description: ModelDescription
    vocabulary: Vocabulary
    network: CaptioningModel
    rarity: Rarity
    entries: dict[str, list[str]]
    profiles: Profiles | None = None

    @classmethod
    def untrained(
        cls,
        description: ModelDescription,
        vocabulary: Vocabulary,
        rarity: Rarity,
        entries: dict[str, list[str]],
    ) -> Self:
        network = CaptioningModel(
            description.model, description.streams, len(vocabulary), len(description.glosses), len(entries)
        )
        return cls(description, vocabulary, network, rarity, entries)

    @property
    def device(self) -> torch.device:
        return next(chain(self.network.parameters(), self.network.buffers())).device

    def entry_numbers(self, video_ids: Sequence[str]) -> list[int]:
        """Each video's place in the caption corpus, or -1."""
        return [self._entry_numbers.get(video_id, -1) for video_id in video_ids]

    @cached_property
    def _entry_numbers(self) -> dict[str, int]:
        return {video_id: number for number, video_id in enumerate(self.entries)}

    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.network.parameters())

    def save(self, folder: Path, dtype: torch.dtype = torch.float32) -> None:
        self.vocabulary.save(folder / VOCABULARY)
        if self.entries:
            write_json(folder / CORPUS, {"entries": self.entries})
        # Copies, because cuDNN keeps a recurrent layer's weights in one shared buffer.
        weights = {
            name: tensor.to("cpu", dtype if tensor.is_floating_point() else None, copy=True)
            for name, tensor in self.network.state_dict().items()
        }
        tables = {
            file: {name: torch.tensor(values) for name, values in vars(table).items()}
            for file, table in {RARITY: self.rarity, PROFILES: self.profiles}.items()
            if table
        }
        for name, tensors in (tables | {WEIGHTS: weights}).items():
            with atomic_path(folder / name) as temporary:
                temporary.write_bytes(save(tensors))
        write_json(folder / DESCRIPTION, self.description.plain())  # last: it marks the folder as whole

    @classmethod
    def load(cls, path: Path) -> Self:
        """From a run, or from a copy of its model folder."""
        folder = path if (path / DESCRIPTION).is_file() else path / MODEL_FOLDER
        if not (folder / DESCRIPTION).is_file():
            raise LfanError(
                f"{path} holds no trained model. Name a run that has finished an epoch, or its "
                f"`{MODEL_FOLDER}` folder."
            )
        header = read_versioned(folder / DESCRIPTION, "model", FORMAT_VERSION)
        description = ModelDescription.parse(header, folder / DESCRIPTION)
        vocabulary, entries = Vocabulary.load(folder / VOCABULARY), {}
        if description.model.retrieval:
            entries = _Corpus.parse(read_json(folder / CORPUS), folder / CORPUS).entries
        file = folder / RARITY
        try:
            counts = load_file(file)
            rarity = Rarity(counts["hashes"].numpy(), counts["videos_with"].numpy(), int(counts["videos"]))
            file = folder / WEIGHTS
            weights = load_file(file)
            if broken := [name for name, tensor in weights.items() if tensor.isnan().any()]:
                raise ValueError(f"{broken[0]} holds NaN")
            require_no_larger(lambda: cls.untrained(description, vocabulary, rarity, entries), weights)
            model = cls.untrained(description, vocabulary, rarity, entries)
            model.network.load_state_dict(weights)
            if (file := folder / PROFILES).exists():
                table = load_file(file)
                model = replace(model, profiles=Profiles(table["keys"].numpy(), table["weights"].numpy()))
        except (OSError, LookupError, ValueError, TypeError, RuntimeError, SafetensorError) as error:
            raise LfanError(
                f"{file} is damaged or belongs to another model ({str(error)[:200]}). Copy the folder again."
            ) from error
        return model
