"""What a model folder keeps of its caption corpus, besides the keys, which are among the weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lfan.config.schema import Config
from lfan.io.files import read_json, write_json
from lfan.io.tensors import reading_tensors, write_tensors
from lfan.retrieval.profiles import Profiles
from lfan.runtime.errors import LfanError

CORPUS, PROFILES = "corpus.json", "profiles.safetensors"


class _CorpusFile(Config):
    entries: dict[str, list[str]]
    pictured: tuple[str, ...] = ()


@dataclass(frozen=True)
class Bank:
    """`entries` has the ids in key order. Their captions are kept only by a model that answers with them."""

    entries: dict[str, list[str]]
    profiles: Profiles | None = None
    pictured: tuple[str, ...] = ()  # the entries whose clips a concept model also knows by sight

    def write(self, folder: Path) -> None:
        write_json(folder / CORPUS, {"entries": self.entries, "pictured": self.pictured})
        if self.profiles:
            write_tensors(folder / PROFILES, vars(self.profiles))

    @classmethod
    def read(cls, folder: Path) -> Self:
        held = _CorpusFile.parse(read_json(folder / CORPUS), folder / CORPUS)
        if not held.entries.keys() >= set(held.pictured):
            raise LfanError(f"{folder / CORPUS} has a picture without an entry. Copy the model again.")
        if not (folder / PROFILES).exists():
            return cls(held.entries, None, held.pictured)
        with reading_tensors(folder / PROFILES) as table:
            return cls(held.entries, Profiles(table["keys"].numpy(), table["weights"].numpy()), held.pictured)
