"""Keywords, from a caption alone and with a detector's shares."""

from lfan.inference.keywords import LEAST_SHARE, keywords_of


def test_a_caption_alone_gives_its_telling_words_once_each():
    assert keywords_of("A dog is playing with a Dog, in the café.") == ["dog", "playing", "café"]
    assert keywords_of("") == []


def test_likely_words_come_first_even_if_the_caption_lacks_them():
    shares = [("pan", LEAST_SHARE), ("a", 0.9), ("cat", LEAST_SHARE / 2), ("kitchen", 0.6), ("##,", 0.5)]
    assert keywords_of("a man is in a kitchen", shares) == ["kitchen", "pan", "man"]
