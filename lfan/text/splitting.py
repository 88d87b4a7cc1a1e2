"""Between a caption and its tokens: words, characters, text as written, or a model's pieces."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

import regex
from pydantic import Field

from lfan.config.schema import Config
from lfan.runtime.errors import LfanError

# Letters of any script, with their marks. "man's" and "t-shirt" stay whole, so captions read naturally.
_WORD = regex.compile(r"\w+(?:['-]\w+)*")
# Scripts that put no spaces between words. Each of their characters is a token.
UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_LETTER = rf"(?:(?!{UNSPACED})\w)"
_WRITTEN = regex.compile(rf"(\s*)({_LETTER}+(?:['-]{_LETTER}+)*|(?=\S)\X)")
_ENDING = regex.compile(r"\p{Sentence_Terminal}$")
JOINED = "##"  # before a token that has no space before it


class Splitter(Config):
    tokens: Literal["word", "character", "wordpiece", "written", "pretrained"] = "word"
    # With `written` tokens, what every sentence has is taken off for the model, and put back on its own.
    capital: bool = False
    ending: str = ""
    verbatim: bool = False  # keep case and punctuation, as sacreBLEU needs
    wordpiece_model: str = "google-bert/bert-base-uncased"  # a Hub id[@REVISION], or a tokenizer.json
    # Before a caption in `pretrained` tokens. In some chats, an answer begins with a space.
    lead: str = Field(default="", exclude_if=lambda lead: not lead)

    def split(self, caption: str) -> list[str]:
        text = unicodedata.normalize("NFC", caption)
        if self.tokens == "written":
            return self._as_written(text.strip())
        plain = text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").lower()
        words = text.split() if self.verbatim else _WORD.findall(plain)
        if self.tokens == "word":
            return words
        if self.tokens == "character":
            return list(" ".join(words))
        model = _wordpieces(self.wordpiece_model)
        if self.tokens == "pretrained":
            return list(model.encode(self.lead + " ".join(words), add_special_tokens=False).tokens)
        encoded = model.encode(words, is_pretokenized=True, add_special_tokens=False)
        # BERT cuts at punctuation without marking the cut, so "man's" would come back as "man ' s".
        pieces = zip(encoded.tokens, pairwise([None, *encoded.word_ids]), strict=True)
        return [JOINED * (word == before) + piece.removeprefix(JOINED) for piece, (before, word) in pieces]

    def join(self, tokens: list[str]) -> str:
        if self.tokens == "character":
            return "".join(tokens).strip()
        if self.tokens == "pretrained":
            model = _wordpieces(self.wordpiece_model)
            known = [it for it in map(model.token_to_id, tokens) if it is not None]
            return " ".join(model.decode(known).split())
        if self.tokens == "written":
            text = "".join(it[len(JOINED) :] if it.startswith(JOINED) else f" {it}" for it in tokens).strip()
            text = text[:1].title() + text[1:] if self.capital else text
            return text if _ENDING.search(text) else text + self.ending
        text = " ".join(tokens)
        return text.replace(" ##", "").removeprefix("##") if self.tokens == "wordpiece" else text

    def at_revision(self, revision: str | None) -> Self:
        """With a pretrained decoder's tokenizer held to that commit of the Hub."""
        if not revision or self.tokens != "pretrained" or Path(self.wordpiece_model).exists():
            return self
        name = self.wordpiece_model.partition("@")[0]
        return self.model_copy(update={"wordpiece_model": f"{name}@{revision}"})

    def inventory(self) -> list[str] | None:
        """Every token in its model's order, if that and not the training captions decides them."""
        if self.tokens != "pretrained":
            return None
        ids = _wordpieces(self.wordpiece_model).get_vocab()
        return sorted(ids, key=ids.__getitem__)

    def _as_written(self, text: str) -> list[str]:
        tokens = [
            token if space or not (place or regex.match(UNSPACED, token)) else JOINED + token
            for place, (space, token) in enumerate(_WRITTEN.findall(text.removesuffix(self.ending) or text))
        ]
        if self.capital and tokens and tokens[0][1:] == tokens[0][1:].lower():
            tokens[0] = tokens[0][0].lower() + tokens[0][1:]
        return tokens


def style_of(captions: Sequence[str]) -> dict[str, Any]:
    """The settings that write as most of these captions are written."""
    texts = [text for caption in captions if (text := caption.strip())]
    endings = Counter(found[0] if (found := _ENDING.search(text)) else "" for text in texts)
    capital = 2 * sum(text[0].isupper() for text in texts) > len(texts)
    return {"tokens": "written", "capital": capital, "ending": endings.most_common(1)[0][0]}


@cache
def _wordpieces(model: str) -> Any:
    from tokenizers import Tokenizer

    file = Path(model, "tokenizer.json") if Path(model).is_dir() else Path(model)
    name, _, revision = model.partition("@")
    try:
        if file.is_file():
            return Tokenizer.from_file(str(file))
        return Tokenizer.from_pretrained(name, revision or "main")
    except Exception as error:  # the library raises no narrower kind
        raise LfanError(
            f"Cannot load the word pieces of {model} ({str(error)[:200]}). Fetch tokenizer.json from "
            f"https://huggingface.co/{name} and set text.wordpiece_model to its path."
        ) from error
