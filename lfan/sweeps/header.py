"""sweep.json, which lists a sweep's runs. Reading it needs no torch."""

from pathlib import Path

from pydantic import BaseModel

from lfan.io.files import read_json_as, read_versioned, write_json

FORMAT_VERSION = 3
HEADER = "sweep.json"


class ListedRun(BaseModel):
    variant: str
    seed: int
    run: str  # its folder, below the sweep's

    @property
    def label(self) -> str:
        return f"{self.variant}, seed {self.seed}"

    def has_scores(self, sweep: Path) -> bool:
        return (sweep / self.run / "metrics.json").exists()


class Header(BaseModel):
    format_version: int = FORMAT_VERSION
    baseline: str
    runs: list[ListedRun]

    @property
    def variants(self) -> list[str]:
        return list(dict.fromkeys(each.variant for each in self.runs))


def write_header(sweep: Path, header: Header) -> None:
    write_json(sweep / HEADER, header.model_dump())


def read_header(sweep: Path) -> Header:
    read_versioned(sweep / HEADER, "sweep", FORMAT_VERSION)
    return read_json_as(sweep / HEADER, Header)
