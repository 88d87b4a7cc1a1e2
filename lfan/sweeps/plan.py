"""A sweep file, and the runs that it stands for."""

import itertools
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from lfan.config.loading import Layer, load_layers, locate
from lfan.config.plain_yaml import read_yaml
from lfan.config.schema import Config
from lfan.features.recipe import Recipe, StreamRecipe
from lfan.runtime.errors import LfanError
from lfan.sweeps.files import ListedRun
from lfan.sweeps.identity import RunFolders, short_hash
from lfan.sweeps.papers import DatasetName, PaperConfig
from lfan.training.experiment import Experiment
from lfan.training.pipeline import default_folder

MAX_RUNS = 10_000


class SweepConfig(Config):
    """Settings are dotted keys or nested sections. With both `variants` and `grid`, each pair is run."""

    model_config = Config.model_config | {"coerce_numbers_to_str": True}

    base: str | list[str]  # experiments, relative to the sweep file, or packaged bases
    common: dict[str, Any] = Field(default_factory=dict)
    variants: dict[str, dict[str, Any] | None] = Field(default_factory=dict)
    grid: dict[str, list[Any]] = Field(default_factory=dict)
    seeds: list[int] = Field(default=[0], min_length=1)
    baseline: str | None = None  # None is the first variant
    density: bool = False  # add each run's Sign Density Ratio
    paper: dict[DatasetName, PaperConfig] = Field(default_factory=dict)

    @field_validator("variants", mode="before")
    @classmethod
    def _names_are_text(cls, variants: Any) -> Any:
        if isinstance(variants, dict) and any(isinstance(name, bool) for name in variants):
            raise ValueError("YAML reads on, off, yes and no as switches. Put quotes around such a name")
        return variants

    @model_validator(mode="after")
    def _sound(self) -> Self:
        sizes = [len(self.variants) or 1, len(self.seeds), *map(len, self.grid.values())]
        if not (self.variants or self.grid) or 0 in sizes:
            raise ValueError("give `variants`, or a `grid` with values for each key")
        if math.prod(sizes) > MAX_RUNS:
            raise ValueError(f"it has {math.prod(sizes)} runs, and the limit is {MAX_RUNS}. Split it")
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("`seeds` has a repeat, which would understate the spread")
        names = list(self.settings())
        if self.baseline not in (None, *names):
            raise ValueError(f"`baseline` must be one of {names}, and is {self.baseline!r}")
        if unknown := [name for each in self.paper.values() for name in each.scores if name not in names]:
            raise ValueError(f"`paper` has scores for {unknown[0]!r}, which is not one of {names}")
        return self

    def settings(self) -> dict[str, list[dict[str, Any]]]:
        """Each variant's layers of settings, by its name in the table."""
        named = {}
        for name, own in (self.variants or {"": None}).items():
            for values in itertools.product(*self.grid.values()):
                point = dict(zip(self.grid, values, strict=True))
                shown = (json.dumps(value, ensure_ascii=False).strip('"') for value in values)
                words = map("{}={}".format, self.grid, shown)
                named[" ".join([name, *words]).strip()] = [self.common, own or {}, point]
        return named


@dataclass(frozen=True)
class Cell:
    """One variant with one seed. Cells with equal experiments have the same `run`."""

    variant: str
    experiment: Experiment
    run: Path

    @property
    def listed(self) -> ListedRun:
        return ListedRun(variant=self.variant, seed=self.experiment.seed, run=f"runs/{self.run.name}")


def plan_sweep(path: Path, overrides: Sequence[str], out: Path) -> tuple[SweepConfig, list[Cell]]:
    typed, values = [Layer.typed(override) for override in overrides], read_yaml(path)
    if not isinstance(values, dict):
        raise LfanError(f"{path} must hold `key: value` lines, such as `base` and `variants`.")
    own = {key: it for layer in typed for key, it in layer.values.items() if key in ("base", "seeds")}
    typed = [layer for layer in typed if not layer.values.keys() & own]
    config = SweepConfig.parse(values | own, path)
    bases = [locate(name, Path() if "base" in own else path.parent) for name in _listed(config.base)]
    folders, cells = RunFolders(out / "runs"), []
    for name, settings in config.settings().items():
        with blaming(name):
            layers = [*(Layer(values, path.parent) for values in settings), *typed]
            if any("seed" in layer.values for layer in layers):
                raise LfanError("`seed` is set by the sweep's `seeds`. Override those, as in seeds=[0,1].")
            values = load_layers({"base": bases}, layers)
            for seed in config.seeds:
                experiment = Experiment.with_plugins(_with_seed(values, seed), "its experiment")
                experiment = experiment.with_earlier_defaults()
                cells.append(Cell(name, experiment, folders.of(experiment, name)))
    return config, _with_shared_stores(cells, folders.stored.values(), out / "stores")


def sweep_folder(path: Path, overrides: Sequence[str], out: str | Path | None) -> Path:
    """A sweep on another base gets a folder of its own, or its table would replace the first."""
    if out:
        return Path(out)
    bases = [it.values["base"] for it in map(Layer.typed, overrides) if "base" in it.values]
    names = [str(name) for name in _listed(bases[-1])] if bases else []
    words = [word for name in names for word in default_folder(name).parts[1:]]
    return (folder := default_folder(path)).with_name("-".join([folder.name, *words]))


def _listed(base: str | list[str]) -> list[str]:
    return base if isinstance(base, list) else [base]


@contextmanager
def blaming(variant: str) -> Iterator[None]:
    try:
        yield
    except LfanError as error:
        raise LfanError(f"Variant {variant!r}: {error}") from error


def reason_of(error: Exception) -> str:
    return str(error) if isinstance(error, LfanError) else f"{type(error).__name__}: {error}"


def _with_seed(values: dict[str, Any], seed: int) -> dict[str, Any]:
    """`{seed}` in `start_from.run` lets each seed go on from a pretraining of its own."""
    match values.get("start_from"):
        case {"run": str(run), **rest}:
            values = values | {"start_from": {"run": run.replace("{seed}", str(seed)), **rest}}
    return values | {"seed": seed}


def _with_shared_stores(cells: Sequence[Cell], earlier: Iterable[Experiment], folder: Path) -> list[Cell]:
    """Experiments that name no store share one in `folder`, unless their videos or streams conflict."""
    by_videos: dict[str | None, dict[Path, dict[str, StreamRecipe]]] = {}

    def place(experiment: Experiment, recipe: Recipe, new: Path) -> Path:
        stores = by_videos.setdefault(experiment.data.videos, {})
        streams = {name: recipe.of_stream(name) for name in recipe.streams}
        store = next((store for store, held in stores.items() if held | streams == streams | held), new)
        stores.setdefault(store, {}).update(streams)
        return store

    for each in earlier:  # by name, since the sweep may have moved
        if each.recipe and each.data.store and (store := folder / Path(each.data.store).name).is_dir():
            place(each, each.recipe, store)
    placed = []
    for cell in cells:
        recipe, data = cell.experiment.recipe, cell.experiment.data
        if recipe and not data.store and not data.features:
            store = place(cell.experiment, recipe, folder / short_hash([data.videos, recipe.plain()]))
            cell = replace(cell, experiment=cell.experiment.with_store(store))
        placed.append(cell)
    return placed
