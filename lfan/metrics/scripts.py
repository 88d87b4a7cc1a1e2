"""Scripts that put no spaces between words, such as Chinese."""

from collections.abc import Iterable

import regex

_EAST_ASIAN = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc]"
_SOUTHEAST_ASIAN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
# Longer than nearly every word, so that text which is already segmented does not count.
_SEVERAL_WORDS = regex.compile(rf"{_EAST_ASIAN}{{5,}}|{_SOUTHEAST_ASIAN}{{15,}}")
_CHARACTER = regex.compile(rf"(?={_EAST_ASIAN}|{_SOUTHEAST_ASIAN})\X")
_THEIR_PUNCTUATION = regex.compile(r"(?=\p{P})[\u3000-\u30ff\uff00-\uffef]")


def lack_spaces(texts: Iterable[str]) -> bool:
    """Whether splitting at spaces would leave most of this text in whole phrases."""
    in_phrases = total = 0
    for text in texts:
        total += len(text)
        if not text.isascii():
            in_phrases += sum(map(len, _SEVERAL_WORDS.findall(text)))
    return 2 * in_phrases > total


def spaced(text: str) -> str:
    """Each character of these scripts becomes a word, and their punctuation goes. Other words stay whole."""
    return str(_CHARACTER.sub(r" \g<0> ", _THEIR_PUNCTUATION.sub(" ", text)))
