"""What a model folder keeps of its caption corpus, besides the keys, which are among the weights."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lfan.config.schema import Config
from lfan.io.files import read_json, write_json
from lfan.io.tensors import reading_tensors, write_tensors
from lfan.retrieval.profiles import Profiles

CORPUS, PROFILES = "corpus.json", "profiles.safetensors"


class _CorpusFile(Config):
    entries: dict[str, list[str]]


@dataclass(frozen=True)
class Bank:
    """`entries` has the ids in key order. Their captions are kept only by a model that answers with them."""

    entries: dict[str, list[str]]
    profiles: Profiles | None = None

    def write(self, folder: Path) -> None:
        write_json(folder / CORPUS, {"entries": self.entries})
        if self.profiles:
            write_tensors(folder / PROFILES, vars(self.profiles))

    @classmethod
    def read(cls, folder: Path) -> Self:
        entries = _CorpusFile.parse(read_json(folder / CORPUS), folder / CORPUS).entries
        if not (folder / PROFILES).exists():
            return cls(entries)
        with reading_tensors(folder / PROFILES) as table:
            return cls(entries, Profiles(table["keys"].numpy(), table["weights"].numpy()))
