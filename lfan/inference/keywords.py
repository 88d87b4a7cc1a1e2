"""The words by which a clip is found: those of its caption, and others that people would use of it."""

from collections.abc import Iterable

from lfan.text.splitting import Splitter
from lfan.text.stop_words import STOP_WORDS

LEAST_SHARE = 0.06  # of people's captions. `benchmarks/quality/keywords.py` chooses it.
# These say no more of what a picture shows than the stop words do.
EMPTY_WORDS = STOP_WORDS | frozenset(
    """across against along behind clip displayed footage front get gets getting go goes going inside many
    near next others scene several show showing shown shows thing things together use used uses using
    various video""".split()  # noqa: SIM905
)


def keywords_of(caption: str, word_shares: Iterable[tuple[str, float]] = ()) -> list[str]:
    """Likeliest first. Without a `Candidate`'s `word_shares`, they are only the caption's."""
    likely = [word for word, share in sorted(word_shares, key=lambda each: -each[1]) if share >= LEAST_SHARE]
    words = Splitter().split(" ".join([*likely, caption]))
    return [word for word in dict.fromkeys(words) if word not in EMPTY_WORDS]
