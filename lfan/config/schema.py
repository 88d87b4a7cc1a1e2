"""What every config section shares: unknown keys are errors, and parts are picked from a table."""

import difflib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Self, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from lfan.runtime.errors import LfanError

Probability = Annotated[float, Field(ge=0, lt=1)]


class Config(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key, value in values.items() if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}. {suggest(str(key), cls.model_fields)}")
            kind = cls.model_fields[key].annotation
            kinds = get_args(kind) if get_origin(kind) in (Union, UnionType) else [kind]
            if isinstance(value, bool) and bool not in kinds:
                # pydantic would read `patience: true` as 1.
                raise ValueError(f"{key!r} is not a switch. Give it a value, or null where it is optional.")
        return values

    @classmethod
    def parse(cls, values: Any, origin: str | Path) -> Self:
        """Validate plain values. `origin` says in the error where they came from."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            faults = (
                (".".join(map(str, fault["loc"])) or "top level", fault["msg"].removeprefix("Value error, "))
                for fault in error.errors()
            )
            listed = "\n".join(f"  {key}: {message}" for key, message in faults)
            raise LfanError(f"{origin} has a mistake:\n{listed}") from None

    def plain(self) -> dict[str, Any]:
        """The values as JSON or YAML would hold them."""
        return self.model_dump(mode="json", serialize_as_any=True)


class PartConfig(Config):
    """The config of a part that YAML picks by name."""

    type: str


def chosen_from(table: Mapping[str, Any], default: str | None = None) -> BeforeValidator:
    """Validate a section with the `Config` of the class that its `type` names in `table`."""

    def choose(values: Any) -> Any:
        if isinstance(values, str):
            values = {"type": values}
        if not isinstance(values, dict):
            return values
        name = str(values.get("type", default or ""))
        if name not in table:
            fault = f"unknown type {name!r}" if name else "`type` is missing"
            may_be_own = name and hasattr(table, "group")
            hint = " A part in a file of your own needs --plugin FILE." if may_be_own else ""
            raise ValueError(f"{fault}. {suggest(name, table)}{hint}")
        return table[name].Config.model_validate({**values, "type": name})

    return BeforeValidator(choose)


def without_nulls(section: Any) -> Any:
    """Lets `motion: null` take an entry away from a base's section."""
    if not isinstance(section, dict):
        return section
    return {name: entry for name, entry in section.items() if entry is not None}


def differences(old: Any, new: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each dotted key at which two plain configs differ, with a phrase that says how."""
    if isinstance(old, dict) and isinstance(new, dict):
        # Parts of different types share few keys, so the type alone is the useful difference.
        for name in ["type"] if old.get("type") != new.get("type") else {**old, **new}:
            yield from differences(old.get(name), new.get(name), f"{key}.{name}" if key else name)
    elif old != new:
        yield key, f"{key} was {old!r} and is now {new!r}"


def suggest(word: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
