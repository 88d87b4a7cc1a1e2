"""The error that users are meant to read."""

from collections.abc import Collection


class LfanError(Exception):
    """A fault in the input or the set-up. The message names the cause and the remedy."""


def some_of(items: Collection[str], limit: int = 5) -> str:
    """List the first few items for a message, and count the rest."""
    shown = ", ".join(repr(item) for item in list(items)[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"
