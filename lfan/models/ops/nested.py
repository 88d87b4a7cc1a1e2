"""The tensors inside dataclasses, mappings and tuples, such as `Streams` and `Encoded`."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import is_dataclass, replace
from typing import Any

from torch import Tensor


def mapped(change: Callable[[Tensor], Any], value: Any) -> Any:
    """`value`, with `change` applied to each of its tensors."""
    if isinstance(value, Tensor):
        return change(value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **mapped(change, vars(value)))
    if isinstance(value, Mapping):
        return {name: mapped(change, each) for name, each in value.items()}
    return tuple(mapped(change, each) for each in value) if isinstance(value, tuple) else value


def tensors_in(value: Any) -> list[Tensor]:
    tensors: list[Tensor] = []
    mapped(tensors.append, value)
    return tensors


def filled(value: Any, tensors: Iterable[Tensor]) -> Any:
    """`value` with these tensors in place of its own."""
    remaining = iter(tensors)
    return mapped(lambda _: next(remaining), value)
