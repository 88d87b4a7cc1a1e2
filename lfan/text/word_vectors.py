"""GloVe and word2vec vectors for a vocabulary, read with gensim."""

import codecs
import logging
import re
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from lfan.config.paths import data_path
from lfan.pretrained.hub_files import hub_folder
from lfan.runtime.errors import LfanError, some_of
from lfan.text.vocabulary import Vocabulary

GLOVE_REPOSITORY = "stanfordnlp/glove"
GLOVE_NAMES = ("glove.6B", "glove.42B.300d", "glove.840B.300d", "glove.twitter.27B")
MAX_WORDS = 20_000_000  # Google's word2vec has 3 million

log = logging.getLogger(__name__)


def locate_word_vectors(source: str, root: Path) -> Path:
    """The file that `source` stands for, downloaded if it is one of GloVe's names."""
    if source not in GLOVE_NAMES:
        return data_path(root, source, "text.word_vectors")
    try:
        return hub_folder(GLOVE_REPOSITORY, settings=(), weights=[f"{source}.zip"]) / f"{source}.zip"
    except LfanError as error:
        cause = type(error.__cause__).__name__ if error.__cause__ else error
        raise LfanError(
            f"Cannot download {source} ({cause}). Fetch {source}.zip from "
            f"https://huggingface.co/{GLOVE_REPOSITORY} and set text.word_vectors to its path."
        ) from error


def load_word_vectors(path: Path, vocabulary: Vocabulary, width: int) -> dict[int, np.ndarray]:
    """Vectors [width] by token id, for the words that the file knows."""
    try:
        vectors = _read(path, vocabulary.words, width)
    # zipfile raises RuntimeError for a password or an unknown compression.
    except (ValueError, EOFError, OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise LfanError(
            f"Cannot read word vectors from {path} ({error}). Give GloVe or word2vec text, a zip of it, "
            "or a binary word2vec file that ends in .bin or .bin.gz."
        ) from error

    found = {vocabulary.ids[word]: vectors[word].copy() for word in vocabulary.words if word in vectors}
    if not_finite := [vocabulary.tokens[token] for token in found if not np.isfinite(found[token]).all()]:
        raise LfanError(f"{path}: the vectors of {some_of(not_finite)} are not finite. Remove them.")
    total = len(vocabulary.words)
    log.info("Word vectors cover %d of %d words (%.1f%%).", len(found), total, 100 * len(found) / total)
    return found


def _open(path: Path, width: int) -> tuple[IO[bytes], str]:
    """The unpacked file and its name. GloVe's archives hold one file for each width."""
    from gensim import utils

    if path.suffix.lower() != ".zip":
        return utils.open(str(path), "rb"), path.name  # unpacks .gz and .bz2
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        for name in members:
            if len(members) == 1 or f".{width}d." in name:
                return archive.open(name), name
    raise ValueError(f"none of {some_of(members)} has model.decoder.embedding_width, which is {width}")


def _read(path: Path, words: Collection[str], width: int) -> Any:
    """Of a text file, gensim is given only the lines of `words`: it would take minutes to parse millions."""
    from gensim.models import KeyedVectors

    file, name = _open(path, width)
    with file, tempfile.TemporaryDirectory() as folder:
        first = file.readline(2**20).removeprefix(codecs.BOM_UTF8)
        # word2vec files begin with their size. GloVe's begin with a vector.
        header = re.fullmatch(rb"([0-9]+) ([0-9]+)\s*", first)
        if (found := int(header[2]) if header else len(np.array(first.split()[1:], float))) != width:
            raise ValueError(f"they have width {found}, but model.decoder.embedding_width is {width}")
        if header and int(header[1]) > MAX_WORDS:  # gensim would set memory aside for all of them
            raise ValueError(f"it claims more words than the limit of {MAX_WORDS:,}")
        copy, binary = Path(folder, "vectors"), ".bin" in Path(name).suffixes
        if not binary:
            copy.write_bytes(_lines_of(words, file if header else chain([first], file), header, width))
        elif path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:  # which gensim cannot open
                copy = Path(archive.extract(name, folder))
        else:
            copy = path
        # The original word2vec cuts long words in the middle of a character.
        return KeyedVectors.load_word2vec_format(str(copy), binary=binary, unicode_errors="replace")


def _lines_of(words: Collection[str], lines: Iterable[bytes], header: Any, width: int) -> bytes:
    wanted, kept, count = {word.encode() for word in words}, dict[bytes, bytes](), 0
    for count, line in enumerate(filter(None, map(bytes.rstrip, lines)), start=1):
        if (numbers := line.count(b" ")) < width:  # gensim would stretch a lone number to a vector
            raise ValueError(f"vector {count} has fewer than {width} numbers")
        if numbers == width and (word := line.partition(b" ")[0]) in wanted:  # no token has several words
            kept.setdefault(word, line + b"\n")
    if header and int(header[1]) != count:
        raise ValueError(f"it has {count} vectors, and its first line promises {int(header[1])}")
    return b"".join([f"{len(kept)} {width}\n".encode(), *kept.values()])
