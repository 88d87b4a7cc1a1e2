"""Scripts that put no spaces between words, such as Chinese."""

from collections.abc import Iterable

import regex

_EAST_ASIAN = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc]"
_ALPHABETIC = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_EITHER = rf"(?:{_EAST_ASIAN}|{_ALPHABETIC})"
# Longer than nearly every word, so that text which is already segmented does not count.
_SEVERAL_WORDS = regex.compile(rf"{_EAST_ASIAN}{{5,}}|{_ALPHABETIC}{{15,}}")
_CHARACTER = regex.compile(rf"(?={_EITHER})\X")
_THEIR_PUNCTUATION = regex.compile(r"(?=\p{P})[\u3000-\u30ff\uff00-\uffef]")
_SPACE_BETWEEN = regex.compile(rf"(?<={_EITHER})\s+(?={_EITHER})")


def lack_spaces(texts: Iterable[str]) -> bool:
    """Whether splitting at spaces would leave more characters in whole phrases than it gives words."""
    in_phrases = words = 0
    for text in texts:
        words += text.count(" ") + 1
        if not text.isascii():
            in_phrases += sum(map(len, (_SEVERAL_WORDS if " " in text else _CHARACTER).findall(text)))
    return in_phrases > words


def is_chinese(text: str) -> bool:
    """Japanese has Han characters too, but far more than a tenth of it is kana."""
    return 10 * len(regex.findall(r"\p{Han}", text)) > 9 * len(_CHARACTER.findall(text))


def spaced(text: str) -> str:
    """Each character of these scripts becomes a word, and their punctuation goes. Other words stay whole."""
    return str(_CHARACTER.sub(r" \g<0> ", _THEIR_PUNCTUATION.sub(" ", text)))


def unspaced(text: str) -> str:
    """As it was before anyone segmented it."""
    return str(_SPACE_BETWEEN.sub("", text))
