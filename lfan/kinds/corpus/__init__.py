"""The caption corpus, as a model keeps it. An entry is the captions that share an id. G counts them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import torch
from torch import Tensor

from lfan.config.schema import Config
from lfan.io.files import read_json, write_json
from lfan.io.tensors import write_tensors
from lfan.metrics.cider import Rarity, Tokens
from lfan.ranking.profiles import PROFILES, Profiles
from lfan.runtime.errors import LfanError

CORPUS = "corpus.json"
WHOLE_CAPTION = 1000  # tokens of an entry's caption: a word counts even where training leaves it off
RETRIEVED = "retrieved"  # the memory that holds the nearest entries
INHERITED = "start/"  # before the ids of a start's entries, since unrelated clips often have the same names


class _CorpusFile(Config):
    entries: dict[str, list[str]]
    pictured: tuple[str, ...] = ()


@dataclass(frozen=True)
class CaptionCorpus:
    """`entries` has the ids in order. Their captions are kept only by a model that answers with them."""

    entries: dict[str, list[str]] = field(default_factory=dict)
    profiles: Profiles = field(default_factory=Profiles)
    pictured: tuple[str, ...] = ()  # the entries whose clips the model also knows by sight

    def __len__(self) -> int:
        return len(self.entries)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.entries)}

    def numbers_of(self, video_ids: Sequence[str], device: torch.device) -> Tensor:
        """[B], or -1 for a video that is no entry. With no ids, one -1 stands for all videos."""
        return torch.tensor([self.numbers.get(name, -1) for name in video_ids] or [-1], device=device)

    def is_own(self, video_ids: Sequence[str], device: torch.device) -> Tensor:
        """[B, G]: true at a video's own entry, which holds the answer."""
        return torch.arange(len(self), device=device) == self.numbers_of(video_ids, device)[:, None]

    def extended(self, ids: Sequence[str], captions: Sequence[Sequence[Tokens]], rarity: Rarity) -> Self:
        """With these clips after the present entries, which keep their numbers."""
        added = Profiles.of(captions, rarity, first=len(self), shared_only=False)
        return type(self)(
            {name: [] for name in [*(INHERITED + each for each in self.entries), *ids]},
            self.profiles.joined(added),
            (*(INHERITED + name for name in self.pictured), *ids) if self.pictured else (),
        )

    def write(self, folder: Path) -> None:
        write_json(folder / CORPUS, {"entries": self.entries, "pictured": self.pictured})
        write_tensors(folder / PROFILES, vars(self.profiles))

    @classmethod
    def read(cls, folder: Path) -> Self:
        held = _CorpusFile.parse(read_json(folder / CORPUS), folder / CORPUS)
        if not held.entries.keys() >= set(held.pictured):
            raise LfanError(f"{folder / CORPUS} has a picture without an entry. Copy the model again.")
        if not held.pictured and not (folder / PROFILES).exists():  # as in the first models
            return cls(held.entries)
        return cls(held.entries, Profiles.read(folder), held.pictured)
