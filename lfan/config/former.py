"""Defaults that have changed. What was saved under the old ones must go on computing what it did."""

from collections.abc import Iterator
from typing import Any, TypeVar

from lfan.config.schema import Config

Section = TypeVar("Section", bound=Config)


class Formerly:
    """Marks a field, inside `Annotated`, with the value that release 0.1.0 used when none was given."""

    def __init__(self, default: Any) -> None:
        self.default = default


def with_former_defaults(config: Section) -> Section:
    """For saved settings. They name every key that existed, so one that is missing was added later."""
    changes = {name: with_former_defaults(section) for name, section in _sections(config)}
    changes |= {name: former for name, former in _marked(config) if name not in config.model_fields_set}
    return config.model_copy(update=changes)


def with_defaults_of(config: Section, earlier: Any) -> Section:
    """Marked fields that `config` leaves unset take their values from the same place in `earlier`."""
    changes = {name: with_defaults_of(each, getattr(earlier, name, None)) for name, each in _sections(config)}
    changes |= {
        name: getattr(earlier, name)
        for name, _ in _marked(config)
        if name not in config.model_fields_set and hasattr(earlier, name)
    }
    return config.model_copy(update=changes)


def _sections(config: Config) -> Iterator[tuple[str, Any]]:
    return ((name, value) for name, value in config if isinstance(value, Config))


def _marked(config: Config) -> Iterator[tuple[str, Any]]:
    for name, field in type(config).model_fields.items():
        yield from ((name, mark.default) for mark in field.metadata if isinstance(mark, Formerly))
