"""GloVe and word2vec vectors for a vocabulary, read with gensim."""

import codecs
import logging
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np

from lfan.config.paths import data_path
from lfan.runtime.errors import LfanError, some_of
from lfan.text.vocabulary import Vocabulary

GLOVE_REPOSITORY = "stanfordnlp/glove"
GLOVE_NAMES = ("glove.6B", "glove.42B.300d", "glove.840B.300d", "glove.twitter.27B")
MAX_WORDS = 20_000_000  # Google's word2vec has 3 million
MAX_LINE_BYTES = 2**20

log = logging.getLogger(__name__)


def locate_word_vectors(source: str, root: Path) -> Path:
    """The file that `source` stands for, downloaded if it is one of GloVe's names."""
    return _download_glove(source) if source in GLOVE_NAMES else data_path(root, source, "text.word_vectors")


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


def _download_glove(name: str) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(GLOVE_REPOSITORY, f"{name}.zip"))
    except Exception as error:  # the Hub client raises many unrelated kinds
        raise LfanError(
            f"Cannot download {name} ({type(error).__name__}). Fetch {name}.zip from "
            f"https://huggingface.co/{GLOVE_REPOSITORY} and set text.word_vectors to its path."
        ) from error


@contextmanager
def _open(path: Path, width: int) -> Iterator[tuple[IO[bytes], str]]:
    """The unpacked file and its name. GloVe's archives hold one file for each width."""
    from gensim import utils

    if path.suffix.lower() != ".zip":
        with utils.open(str(path), "rb") as file:  # unpacks .gz and .bz2
            yield file, path.name
        return
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        chosen = members if len(members) == 1 else [name for name in members if f".{width}d." in name]
        if not chosen:
            raise LfanError(
                f"{path} has no file of width {width}, only {some_of(members)}. "
                "Set model.decoder.embedding_width to match one."
            )
        with archive.open(chosen[0]) as file:
            yield file, chosen[0]


def _read(path: Path, words: Collection[str], width: int) -> Any:
    from gensim.models import KeyedVectors

    with _open(path, width) as (file, name), tempfile.TemporaryDirectory() as folder:
        first_line = file.readline(MAX_LINE_BYTES).removeprefix(codecs.BOM_UTF8)
        cells = first_line.split()
        # word2vec files begin with their size. GloVe's begin with a vector.
        count = int(cells[0]) if len(cells) == 2 and all(cell.isdigit() for cell in cells) else None
        if len(cells) < 2:
            raise ValueError("its first line holds no vector")
        if count is None:
            np.array(cells[1:], float)  # prose fails here, and not as a vector of the wrong width
        if (found := len(cells) - 1 if count is None else int(cells[1])) != width:
            raise LfanError(
                f"{path} has vectors of width {found}, but model.decoder.embedding_width "
                f"is {width}. Make them equal."
            )
        if count and count > MAX_WORDS:  # gensim would set memory aside for all of them
            raise ValueError(f"it claims more words than the limit of {MAX_WORDS:,}")

        plain, binary = Path(folder) / "vectors", ".bin" in Path(name).suffixes
        if not binary:
            rest = iter(lambda: file.readline(MAX_LINE_BYTES), b"")
            lines = _lines_of(words, chain([first_line] if count is None else [], rest), count, width)
            plain.write_bytes(b"".join([f"{len(lines)} {width}\n".encode(), *lines]))
        elif path.suffix.lower() == ".zip":  # gensim opens no archive
            with plain.open("wb") as copy:
                copy.write(first_line)
                shutil.copyfileobj(file, copy)
        else:
            plain = path
        # The original word2vec cuts long words in the middle of a character.
        return KeyedVectors.load_word2vec_format(str(plain), binary=binary, unicode_errors="replace")


def _lines_of(words: Collection[str], lines: Iterable[bytes], count: int | None, width: int) -> list[bytes]:
    """The first line of each word. gensim would parse millions, and stretch a lone number to a vector."""
    wanted, kept, seen = {word.encode() for word in words}, [], 0
    for line in lines:
        if not (line := line.rstrip()):
            continue
        seen += 1
        word = line.partition(b" ")[0]
        if line.count(b" ") < width:
            raise ValueError(f"vector {seen} has fewer than {width} numbers")
        # More cells than that are an entry of several words, which no token is.
        if word in wanted and line.count(b" ") == width:
            wanted.remove(word)
            kept.append(line + b"\n")
    if count not in (None, seen):
        raise ValueError(f"it has {seen} vectors, and its first line promises {count}")
    return kept
