import logging
import zipfile
from pathlib import Path

import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from tokenizers import BertWordPieceTokenizer

from lfan.runtime.errors import LfanError
from lfan.text.echoes import echoes
from lfan.text.splitting import Splitter
from lfan.text.vocabulary import TextConfig, Vocabulary
from lfan.text.word_vectors import load_word_vectors
from tests.builders import END, UNKNOWN, tiny_model

GLOVE = Path(datapath("test_glove.txt"))  # real GloVe vectors, 50 wide


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        ("A man\u2019s T-shirt, (torn)!", ["a", "man's", "t-shirt", "torn"]),
        ("Die Straße ist gru\u0308n.", ["die", "straße", "ist", "grün"]),
        ("बिल्ली सोती है।", ["बिल्ली", "सोती", "है"]),
        ("<end> -- '", ["end"]),
    ],
)
def test_words_lose_case_and_punctuation_but_no_letters(caption, words):
    assert Splitter().split(caption) == words


def test_rare_words_are_unknown_and_long_captions_are_cut(tmp_path):
    Vocabulary.build(["a cat sits", "a cat runs", "a dog"], TextConfig(min_count=2)).save(
        tmp_path / "words.json"
    )
    vocabulary = Vocabulary.load(tmp_path / "words.json")
    assert vocabulary.encode("A dog, a cat", max_tokens=3) == [4, UNKNOWN, 4, END]
    assert vocabulary.decode(vocabulary.encode("A cat.", max_tokens=9)) == "a cat"


@pytest.mark.parametrize("name", ["glove.txt", "glove.zip", "word2vec.txt", "word2vec.bin.gz"])
def test_word_vectors_load_from_every_format(tmp_path, caplog, name):
    path = tmp_path / name
    if name == "glove.txt":
        path = GLOVE
    elif name == "glove.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("glove.6B.2d.txt", "the 1 2\n")
            archive.write(GLOVE, "glove.6B.50d.txt")
    else:
        KeyedVectors.load_word2vec_format(GLOVE, no_header=True).save_word2vec_format(
            str(path), binary="bin" in name
        )

    with caplog.at_level(logging.INFO, "lfan"):
        vectors = load_word_vectors(path, Vocabulary(["zyzzyva", "the"]), width=50)
    the, *numbers = GLOVE.read_text(encoding="utf-8").splitlines()[0].split()
    assert (the, list(vectors)) == ("the", [5])
    assert vectors[5] == pytest.approx(np.array(numbers, float))
    assert "1 of 2 words (50.0%)" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", b"the 1 2\ncat . . 9 9\ncat 3 4\ncat 9 9\n", {4: [3, 4]}),  # gensim fails on spaces
        ("a.txt", b"\xef\xbb\xbfcat 3 4 \r\n\r\n", {4: [3, 4]}),
        ("a.txt", b"dog 1 2\n", {}),
        ("a.bin", b"2 2\nb\xc3 %s\ncat %s\n" % (bytes(8), np.float32([3, 4]).tobytes()), {4: [3, 4]}),
        ("a.zip", b"1 2\ncat " + np.float32([3, 4]).tobytes(), {4: [3, 4]}),
        ("a.txt", b"the 1 2\ncat 3\n", "vector 2 has fewer than 2 numbers"),  # gensim would give [3, 3]
        ("a.txt", b"3 2\ncat 3 4\n", "first line promises 3"),
        ("a.txt", b"cat nan 4\n", "'cat' are not finite"),
        ("a.bin", b"99999999999 2\ncat ", "limit of 20,000,000"),
    ],
)
def test_the_quirks_of_word_vector_files(tmp_path, name, content, expected):
    path = tmp_path / name
    path.write_bytes(content)
    if name == "a.zip":
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("model.bin", content)
    if isinstance(expected, str):
        with pytest.raises(LfanError, match=expected):
            load_word_vectors(path, Vocabulary(["cat"]), width=2)
    else:
        np.testing.assert_equal(load_word_vectors(path, Vocabulary(["cat"]), width=2), expected)


def test_seeding_keeps_the_vectors_and_scales_the_rest():
    decoder, vector = tiny_model().decoder, np.linspace(-0.01, 0.01, 8, dtype=np.float32)
    decoder.seed_embedding({5: vector})
    assert decoder.embedding.weight[5].tolist() == vector.tolist()
    assert decoder.embedding.weight.abs().max() < 0.05


def test_unusable_vectors_are_refused(tmp_path):
    with pytest.raises(LfanError, match=r"width 50.*embedding_width is 300"):
        load_word_vectors(GLOVE, Vocabulary(["the"]), width=300)
    (tmp_path / "prose.txt").write_text("not a vector\n")
    with pytest.raises(LfanError, match=r"prose\.txt"):
        load_word_vectors(tmp_path / "prose.txt", Vocabulary(["the"]), width=2)


@pytest.mark.parametrize(
    ("settings", "caption", "tokens"),
    [
        ({"verbatim": True}, "Hi, Bob!", ["Hi,", "Bob!"]),
        ({"verbatim": True, "tokens": "character"}, "四岁。 OK", ["四", "岁", "。", " ", "O", "K"]),
        ({"tokens": "wordpiece"}, "a man's playing", ["a", "man", "##'", "##s", "play", "##ing"]),
    ],
)
def test_other_tokens_round_trip_through_a_saved_vocabulary(tmp_path, settings, caption, tokens):
    pieces = ["[UNK]", "[CLS]", "[SEP]", "a", "man", "'", "s", "play", "##ing"]
    BertWordPieceTokenizer({piece: index for index, piece in enumerate(pieces)}).save(
        str(tmp_path / "t.json")
    )
    built = Vocabulary.build([caption], TextConfig(wordpiece_model=str(tmp_path / "t.json"), **settings))
    ids = built.encode(caption, max_tokens=9)
    assert [built.tokens[index] for index in ids[:-1]] == tokens
    built.save(tmp_path / "vocabulary.json")
    (tmp_path / "t.json").unlink()  # captioning needs only the saved model
    assert Vocabulary.load(tmp_path / "vocabulary.json").decode(ids) == caption


@pytest.mark.parametrize(
    ("caption", "count"),
    [
        ("Elephants are eating an elephant.", 1),
        ("a man is removing bananas from a banana with a man", 2),
        ("a man and a woman are in a car in a city", 0),
        ("a car crashes into another car", 0),
        ("", 0),
    ],
)
def test_an_echo_is_a_telling_word_said_again(caption, count):
    assert echoes(caption) == count
