"""What the rest of the package asks of a tokenizer."""

from collections.abc import Iterable, Sequence
from typing import Protocol

from lfan.structures import SpecialIds


class Tokenizer(Protocol):
    @property
    def special_ids(self) -> SpecialIds: ...

    @property
    def tokens(self) -> Sequence[str]:
        """Every token in id order, the special ones included."""
        ...

    def encode(self, caption: str, max_tokens: int) -> list[int]:
        """The ids of the caption's first `max_tokens` tokens, and then the end id."""
        ...

    def decode(self, ids: Iterable[int]) -> str:
        """The text, without pad, start and end."""
        ...
