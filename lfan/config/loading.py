"""YAML files that build on a `base`, with `key.path=value` overrides on top."""

import itertools
import json
import logging
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lfan.config.plain_yaml import parse_yaml, read_yaml
from lfan.runtime.errors import LfanError

# The recipes and bases that ship with lfan, by name.
PACKAGED = {path.stem: path for path in sorted(Path(__file__).parent.glob("*/*.yaml"))}
MAX_BASES = 100  # of one file, counting its bases' bases and every repeat

Settings = str | Path | Mapping[str, Any]  # a YAML file, the name of a packaged one, or what one would hold

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layer:
    """Settings to put over a file's. Keys may be dotted, and an included file is relative to `folder`."""

    values: dict[str, Any]
    folder: Path

    @classmethod
    def typed(cls, override: str) -> Self:
        """From the command line's `key.path=value`."""
        key, equals, text = override.partition("=")
        if not equals or not key:
            raise LfanError(f"Cannot read the override {override!r}. Write key.path=value, as in seed=1.")
        return cls({key: parse_yaml(text, f"The override {override!r}")}, Path())


def load_yaml(source: Settings, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """The source's values, merged over its bases and under the overrides."""
    return load_layers(source, [Layer.typed(override) for override in overrides])


def load_layers(source: Settings, layers: Sequence[Layer]) -> dict[str, Any]:
    top = _as_plain(source) if isinstance(source, Mapping) else locate(source, Path())
    return _under(_with_bases(top, may_include=True), layers)


def locate(name: str | Path, folder: Path) -> Path:
    """The file `name`, relative to `folder`, or else the packaged file of that name."""
    path = folder / name
    if str(name) in PACKAGED and not path.is_file():
        return PACKAGED[str(name)]
    if not path.suffix and not path.exists():
        names = ", ".join(PACKAGED)
        raise LfanError(f"{path} is neither a file nor a packaged base or recipe. Those are: {names}.")
    return path


def origin_of(source: Settings, overrides: Sequence[str] = ()) -> str:
    """What to call these settings in an error."""
    name = "The dictionary" if isinstance(source, Mapping) else str(source)
    return f"{name}, with its overrides," if overrides else name


def with_overrides(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    return _under(values, [Layer.typed(override) for override in overrides])


def _under(values: dict[str, Any], layers: Sequence[Layer]) -> dict[str, Any]:
    for layer in layers:
        for key, value in layer.values.items():
            for name in reversed(key.split(".")):
                value = {name: value}
            values = _merge(values, _mark_includes(value, layer.folder))
    return {key: _with_bases(value) if isinstance(value, Path) else value for key, value in values.items()}


def _as_plain(values: Mapping[str, Any]) -> dict[str, Any]:
    """A copy that holds only what YAML could, with paths as text."""
    try:
        return json.loads(json.dumps(dict(values), default=os.fspath))
    except (TypeError, ValueError) as error:
        raise LfanError(f"Settings may hold only text, numbers, paths, lists and dicts ({error}).") from error


def _with_bases(top: Path | dict[str, Any], may_include: bool = False) -> dict[str, Any]:
    """An included file includes no other, so includes cannot form a cycle."""
    bases_read = itertools.count()

    def read(path: Path, descendants: tuple[str, ...]) -> dict[str, Any]:
        chain = (*descendants, os.path.realpath(path))
        if chain[-1] in descendants:
            raise LfanError(f"These bases form a cycle; remove one: {' -> '.join(chain)}.")
        if next(bases_read) > MAX_BASES:
            raise LfanError(f"{chain[0]} builds on more than the limit of {MAX_BASES} bases. Merge some.")
        values = read_yaml(path)
        if not isinstance(values, dict):
            raise LfanError(f"{path} must hold `key: value` lines.")
        return over_bases(values, path.parent, chain)

    def over_bases(values: dict[str, Any], folder: Path, chain: tuple[str, ...]) -> dict[str, Any]:
        bases = values.pop("base", [])
        merged: dict[str, Any] = {}
        for base in bases if isinstance(bases, list) else [bases]:
            merged = _merge(merged, read(locate(str(base), folder), chain))
        return _merge(merged, _mark_includes(values, folder) if may_include else values)

    return read(top, ()) if isinstance(top, Path) else over_bases(top, Path(), ())


def _mark_includes(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Resolve the two keys that name files relative to the file that they stand in."""
    marked = dict(values)
    if isinstance(recipe := values.get("recipe"), str):
        # It stays a path while merging, so that naming another recipe replaces the first whole.
        marked["recipe"] = locate(recipe, folder)
    if plugins := values.get("plugins"):
        files = plugins if isinstance(plugins, list) else [plugins]
        if not all(isinstance(file, str) for file in files):
            raise LfanError(f"The setting or override `plugins` must list Python files, not {plugins!r:.80}.")
        marked["plugins"] = [str((folder / Path(file).expanduser()).absolute()) for file in files]
    return marked


def _merge(old: Any, new: Any, key: str = "") -> Any:
    if not isinstance(new, dict):
        return new
    if isinstance(old, Path):
        old = _with_bases(old)
    elif isinstance(old, str) and key != "annotations":
        old = {"type": old}  # a part named alone, as in `graph: gat`
    if not isinstance(old, dict):
        return new
    if "type" in old and new.get("type", old["type"]) != old["type"]:
        # The settings of one type of part mean nothing to another.
        if dropped := ", ".join(str(name) for name in old if name not in new):
            log.info("%s changes type to %s, so its base's %s no longer apply.", key, new["type"], dropped)
        return new
    return old | {name: _merge(old.get(name), value, name) for name, value in new.items()}
