"""Which settings may differ from those that a run was trained with. Each field says so for itself."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Literal, get_args

from lfan.config.schema import Config, differences
from lfan.runtime.errors import LfanError

# `caption` also covers `evaluate`, `serve` and `push`. To a `sweep`, runs that differ only so are one.
Occasion = Literal["resume", "caption", "sweep"]


class MayChange:
    """Marks a field or a whole section, inside `Annotated`. `only` narrows it to some keys below it."""

    def __init__(self, *occasions: Occasion, only: tuple[str, ...] = ()) -> None:
        self.occasions, self.only = occasions, only


# It says where or how fast a run works, and has no effect on what it learns.
OPERATIONAL = MayChange("resume", "sweep")
# A path to something whose content is checked separately, so it may move.
MOVABLE = MayChange("resume")


def changeable_keys(section: type[Config], occasion: Occasion) -> Iterator[str]:
    """Dotted keys. Each covers all that lies below it, and `*` stands for any name."""
    for name, field in section.model_fields.items():
        marks = [it for it in field.metadata if isinstance(it, MayChange) and occasion in it.occasions]
        if marks:
            yield from [f"{name}.{key}" for key in marks[0].only] or [name]
            continue
        for kind in get_args(field.annotation) or [field.annotation]:
            if isinstance(kind, type) and issubclass(kind, Config):
                yield from (f"{name}.{key}" for key in changeable_keys(kind, occasion))


def forbidden_changes(old: Config, new: Config, occasion: Occasion) -> dict[str, str]:
    """A phrase for each key that differs and may not."""
    allowed = list(changeable_keys(type(new), occasion))
    return {
        key: phrase
        for key, phrase in differences(old.plain(), new.plain())
        if not any(fnmatchcase(f"{key}.", f"{pattern}.*") for pattern in allowed)
    }


def require_allowed(old: Config, new: Config, occasion: Occasion) -> None:
    for key in forbidden_changes(old, new, occasion):
        allowed = ", ".join(changeable_keys(type(new), occasion))
        raise LfanError(f"{key} was fixed by training. This command can change: {allowed}.")
