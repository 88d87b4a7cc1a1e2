"""Words that a caption says twice, as in "a dog is playing with a dog"."""

from functools import lru_cache
from itertools import pairwise

from snowballstemmer.english_stemmer import EnglishStemmer

from lfan.text.splitting import Splitter
from lfan.text.stop_words import STOP_WORDS

SECOND_ONE = ("another", "other")  # "a man is talking to another man" is no echo


def echoes(caption: str) -> int:
    """How many of its words have the stem of an earlier one. English stop words don't count."""
    words = pairwise(["", *Splitter().split(caption)])
    stems = [_stem(word) for before, word in words if word not in STOP_WORDS and before not in SECOND_ONE]
    return len(stems) - len(set(stems))


@lru_cache(2**14)
def _stem(word: str) -> str:
    return str(EnglishStemmer().stemWord(word))  # a stemmer has state, so threads can't share one
