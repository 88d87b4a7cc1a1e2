"""Taking some of many, the same way every time."""

from collections.abc import Sequence
from typing import TypeVar

Item = TypeVar("Item")


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Evenly, since files are often sorted."""
    count = min(most, len(items))
    return [items[at * len(items) // count] for at in range(count)]
