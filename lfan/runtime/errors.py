"""The error that users are meant to read."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager


class LfanError(Exception):
    """A fault in the input or the set-up. The message names the cause and the remedy."""


def some_of(items: Collection[str], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    shown = ", ".join(repr(item) for item in list(items)[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


@contextmanager
def if_out_of_memory(remedy: str) -> Iterator[None]:
    """torch's CPU allocator has no exception class of its own, so failures are known by their text."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        signs = ("can't allocate memory", "not enough memory", "out of memory", "bad_alloc")
        if isinstance(error, RuntimeError) and not any(sign in str(error) for sign in signs):
            raise
        raise LfanError(f"The work ran out of memory. {remedy}") from error
