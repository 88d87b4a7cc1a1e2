"""Between captions and token ids."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

from pydantic import PositiveInt

from lfan.io.files import read_json, write_json
from lfan.runtime.errors import LfanError
from lfan.structures import SpecialIds
from lfan.text.splitting import Splitter

SPECIAL_TOKENS = ("<pad>", "<start>", "<end>", "<unknown>")


class TextConfig(Splitter):
    min_count: PositiveInt = 1  # rarer training tokens become <unknown>
    max_tokens: PositiveInt = 26  # in a training caption
    skip_openings: tuple[str, ...] = ()  # don't train on captions that begin with these words
    whole_captions: bool = False  # don't train on captions that have an unknown token
    best_captions: PositiveInt | None = None  # train on those of each video that its others most agree with
    word_vectors: str | None = None  # a file, relative to LFAN_DATA, or a name such as glove.6B


class Vocabulary:
    """The tokenizer that is built from the training captions.

    `words` are the ordinary tokens, whatever their kind. Their ids follow those of the special ones.
    """

    special_ids = SpecialIds(pad=0, start=1, end=2, unknown=3)

    def __init__(self, words: Sequence[str], splitter: Splitter | None = None) -> None:
        self.words = list(words)
        self.tokens = [*SPECIAL_TOKENS, *words]
        self.ids = {word: index for index, word in enumerate(words, start=len(SPECIAL_TOKENS))}
        self.splitter = splitter or Splitter()

    @classmethod
    def build(cls, captions: Iterable[str], config: TextConfig) -> Self:
        splitter = Splitter(**config.model_dump(include=set(Splitter.model_fields)))
        if inventory := splitter.inventory():
            return cls(inventory, splitter)
        counts = Counter(word for caption in captions for word in splitter.split(caption))
        words = [word for word, count in counts.items() if count >= config.min_count]
        if not words:
            raise LfanError(
                f"No training token occurs {config.min_count} times or more. Lower text.min_count."
            )
        return cls(sorted(words, key=lambda word: (-counts[word], word)), splitter)

    def __len__(self) -> int:
        return len(self.tokens)

    def encode(self, caption: str, max_tokens: int) -> list[int]:
        special, words = self.special_ids, self.splitter.split(caption)[:max_tokens]
        return [*(self.ids.get(word, special.unknown) for word in words), special.end]

    def decode(self, ids: Iterable[int]) -> str:
        pad, start, end, _ = self.special_ids
        return self.splitter.join([self.tokens[index] for index in ids if index not in (pad, start, end)])

    def save(self, path: Path) -> None:
        write_json(path, {"tokenizer": self.splitter.plain(), "tokens": self.tokens})

    @classmethod
    def load(cls, path: Path) -> Self:
        match read_json(path):
            case {"tokenizer": tokenizer, "tokens": [*tokens]} if all(isinstance(it, str) for it in tokens):
                return cls(tokens[len(SPECIAL_TOKENS) :], Splitter.parse(tokenizer, path))
        raise LfanError(f"{path} is not a vocabulary. Copy the model again.")
