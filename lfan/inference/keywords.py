"""The words by which a clip is found: those of its caption, and others that people would use of it."""

from collections.abc import Iterable

from lfan.text.splitting import Splitter

LEAST_SHARE = 0.1  # of people's captions. `benchmarks/quality/keywords.py` chooses it.
# English words that say nothing of what a picture shows.
_EMPTY = """
    a about across after against all along also an and another are around as at be been before behind being
    between both but by can clip displayed do does doing down during each few footage for from front get gets
    getting go goes going has have having he her here him himself herself his how i in inside into is it its
    many near next not of off on one onto or other others out over own scene several she show showing shown
    shows some someone something that the their them then there these they thing things this those through
    to together under up use used uses using various very video was we were what when where which while who
    with you your
"""
EMPTY_WORDS = frozenset(_EMPTY.split())
_WORDS = Splitter()


def keywords_of(caption: str, word_shares: Iterable[tuple[str, float]] = ()) -> list[str]:
    """Likeliest first. Without a `Candidate`'s `word_shares`, they are only the caption's."""
    likely = [word for word, share in sorted(word_shares, key=lambda each: -each[1]) if share >= LEAST_SHARE]
    return list(dict.fromkeys(telling_words(" ".join([*likely, caption]))))


def telling_words(text: str) -> list[str]:
    return [word for word in _WORDS.split(text) if word not in EMPTY_WORDS]
