"""Between a caption and its tokens: words, characters or BERT's word pieces."""

import unicodedata
from functools import cache
from pathlib import Path
from typing import Any, Literal

import regex

from lfan.config.schema import Config
from lfan.runtime.errors import LfanError

# Letters of any script, with their marks. "man's" and "t-shirt" stay whole, so captions read naturally.
_WORD = regex.compile(r"\w+(?:['-]\w+)*")


class Splitter(Config):
    tokens: Literal["word", "character", "wordpiece"] = "word"
    verbatim: bool = False  # keep case and punctuation, as sacreBLEU needs
    wordpiece_model: str = "google-bert/bert-base-uncased"  # a Hub id, or a tokenizer.json

    def split(self, caption: str) -> list[str]:
        text = unicodedata.normalize("NFC", caption)
        plain = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").lower()
        words = text.split() if self.verbatim else _WORD.findall(plain)
        if self.tokens == "word":
            return words
        if self.tokens == "character":
            return list(" ".join(words))
        pieces = _wordpieces(self.wordpiece_model).encode(
            words, is_pretokenized=True, add_special_tokens=False
        )
        # BERT cuts at punctuation without marking the cut, so "man's" would come back as "man ' s".
        continues = [
            word == before for word, before in zip(pieces.word_ids, [None, *pieces.word_ids], strict=False)
        ]
        return [
            "##" * joined + piece.removeprefix("##")
            for piece, joined in zip(pieces.tokens, continues, strict=True)
        ]

    def join(self, tokens: list[str]) -> str:
        if self.tokens == "character":
            return "".join(tokens).strip()
        text = " ".join(tokens)
        return text.replace(" ##", "").removeprefix("##") if self.tokens == "wordpiece" else text


@cache
def _wordpieces(model: str) -> Any:
    import tokenizers

    try:
        return (
            tokenizers.Tokenizer.from_file if Path(model).is_file() else tokenizers.Tokenizer.from_pretrained
        )(model)
    except Exception as error:  # the library raises no narrower kind
        raise LfanError(
            f"Cannot load the word pieces of {model} ({str(error)[:200]}). Fetch tokenizer.json from "
            f"https://huggingface.co/{model} and set text.wordpiece_model to its path."
        ) from error
