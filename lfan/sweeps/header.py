"""sweep.json, which lists a sweep's runs. Reading it needs no torch."""

from pathlib import Path

from pydantic import BaseModel

from lfan.io.files import read_json_as, read_versioned, write_json

FORMAT_VERSION = 2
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
    former_defaults: bool = False  # release 0.1.0 began it, so that all its rows keep that release's defaults


def write_header(sweep: Path, header: Header) -> None:
    write_json(sweep / HEADER, header.model_dump())


def read_header(sweep: Path) -> Header:
    read_versioned(sweep / HEADER, "sweep", FORMAT_VERSION)
    header = read_json_as(sweep / HEADER, Header)
    header.former_defaults |= header.format_version == 1
    return header
