"""Tables of the parts that YAML can name."""

from collections.abc import Iterator, Mapping
from importlib.metadata import entry_points
from pkgutil import resolve_name
from typing import TypeVar

from lfan.config.plugins import LOCAL_PARTS
from lfan.runtime.errors import LfanError

Part = TypeVar("Part")


class PartTable(Mapping[str, type[Part]]):
    """The built-in parts, those of loaded plug-in files, and those of an entry point `group`, in that order.

    `built_in` gives each class as `module:name`, so that a part is imported only when it is chosen.
    """

    def __init__(self, group: str, base: type[Part], built_in: Mapping[str, str]) -> None:
        self.group, self.base, self.built_in = group, base, built_in

    def __getitem__(self, name: str) -> type[Part]:
        if name in self.built_in:
            if name in self._local():
                raise LfanError(f"A plug-in file has a part named {name!r}, which is built in. Rename it.")
            return resolve_name(self.built_in[name])
        return self._local().get(name) or self._installed(name)

    def __iter__(self) -> Iterator[str]:
        installed = sorted(entry_points(group=self.group).names)
        return iter(dict.fromkeys([*self.built_in, *self._local(), *installed]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _local(self) -> dict[str, type[Part]]:
        return {name: part for name, part in LOCAL_PARTS if issubclass(part, self.base)}

    def _installed(self, name: str) -> type[Part]:
        entry = entry_points(group=self.group)[name]
        named = f"The part {name!r} ({entry.value})"
        try:
            part = entry.load()
        except (ImportError, AttributeError) as error:
            raise LfanError(f"{named} cannot be loaded: {error}. Reinstall it.") from error
        if not (isinstance(part, type) and issubclass(part, self.base)):
            raise LfanError(f"{named} must be a subclass of lfan.parts.{self.base.__name__}.")
        return part
