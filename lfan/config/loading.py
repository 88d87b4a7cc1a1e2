"""YAML files that build on a `base`, with `key.path=value` overrides on top."""

import itertools
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from lfan.config.plain_yaml import parse_yaml, read_yaml
from lfan.io.files import MAX_NESTING, nested_too_deeply
from lfan.runtime.errors import LfanError

# Top-level keys whose value may be the path of another YAML file.
INCLUDING_KEYS = ("recipe",)
MAX_BASES = 100  # of one file, counting its bases' bases and every repeat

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


def load_yaml(path: Path, overrides: Sequence[str] = ()) -> dict[str, Any]:
    """The file's values, merged over its bases and under the overrides."""
    return load_layers(path, [Layer.typed(override) for override in overrides])


def load_layers(path: Path, layers: Sequence[Layer]) -> dict[str, Any]:
    return _under(_with_bases(path, may_include=True), layers)


def with_overrides(values: dict[str, Any], overrides: Sequence[str]) -> dict[str, Any]:
    return _under(values, [Layer.typed(override) for override in overrides])


def _under(values: dict[str, Any], layers: Sequence[Layer]) -> dict[str, Any]:
    for layer in layers:
        for key, value in layer.values.items():
            if key.count(".") >= MAX_NESTING:
                raise nested_too_deeply(f"The key {key[:40]}...")
            for name in reversed(key.split(".")):
                value = {name: value}
            values = _merge(values, _mark_includes(value, layer.folder))
    return {key: _with_bases(value) if isinstance(value, Path) else value for key, value in values.items()}


def _with_bases(top: Path, may_include: bool = False) -> dict[str, Any]:
    """An included file includes no other, so includes cannot form a cycle."""
    bases_read = itertools.count()

    def read(path: Path, descendants: tuple[str, ...]) -> dict[str, Any]:
        chain = (*descendants, os.path.realpath(path))
        if chain[-1] in descendants:
            raise LfanError(f"These bases form a cycle; remove one: {' -> '.join(chain)}.")
        if next(bases_read) > MAX_BASES:
            raise LfanError(f"{top} builds on more than the limit of {MAX_BASES} bases. Merge some.")
        values = read_yaml(path)
        if not isinstance(values, dict):
            raise LfanError(f"{path} must hold `key: value` lines.")
        bases = values.pop("base", [])
        merged: dict[str, Any] = {}
        for base in bases if isinstance(bases, list) else [bases]:
            merged = _merge(merged, read(path.parent / str(base), chain))
        return _merge(merged, _mark_includes(values, path.parent) if may_include else values)

    return read(top, ())


def _mark_includes(values: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Included files stay paths while merging, so that naming another one replaces the first whole."""
    return values | {key: folder / values[key] for key in INCLUDING_KEYS if isinstance(values.get(key), str)}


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
        if dropped := [str(name) for name in old if name not in new]:
            log.info(
                "%s changes type to %s, so its base's %s no longer apply.",
                key,
                new["type"],
                ", ".join(dropped),
            )
        return new
    return old | {name: _merge(old.get(name), value, name) for name, value in new.items()}
