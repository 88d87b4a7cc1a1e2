"""The pickles in which other captioning projects keep their captions."""

import logging
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lfan.data.formats.rows import Rows
from lfan.io.files import read_text
from lfan.io.pickles import read_plain_pickle
from lfan.runtime.errors import LfanError

Entries = list[dict[str, Any]]

log = logging.getLogger(__name__)


def pickled_rows(content: Any, path: Path) -> Rows:
    try:
        rows = _rows(content, path)
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise LfanError(
            f"{path} does not hold captions as RMN, HMN, CARE, X-modaler or CLIP4Caption save them, or does "
            "not fit its vocabulary. Save a dict from each id to its captions, or a CSV file."
        ) from error
    return ((f"entry {number}", row) for number, row in enumerate(rows, start=1))


def _rows(content: Any, path: Path) -> Entries:
    match content:
        case {"info": {"split": splits, "itow": words}, "captions": captions}:
            return _care_rows(captions, splits, words, path)
        case dict():
            return [{"id": video_id, "caption": _texts(entries)} for video_id, entries in content.items()]
        case [{"tokens_ids": _}, *_]:
            return _xmodaler_rows(content, path)
        case [dict(), *_]:
            return list(content)
        case [captions, _, _, row_numbers]:
            return _rmn_rows(captions, row_numbers, path)
    raise TypeError("unknown layout")


def _texts(entries: Any) -> Any:
    return [_text(entry) for entry in entries] if isinstance(entries, list | tuple) else entries


def _text(entry: Any) -> Any:
    if isinstance(entry, dict):  # CARE's refs.pkl
        return entry["caption"]
    if not isinstance(entry, list | tuple):
        return entry
    # CLIP4Caption lists a caption's words. HMN puts the caption before its token ids.
    return " ".join(entry) if all(isinstance(word, str) for word in entry) else entry[0]


def _care_rows(captions: Any, splits: Any, words: Any, path: Path) -> Entries:
    spell = _Speller(words, marks=(0, 2, 3, 4, 5), unknown=1)
    # For VATEX, `activate_train` lists those of `train` that could be downloaded. CARE uses only them.
    usable = {
        name: splits.get(f"activate_{name}", splits[name]) for name in splits if "activate_" not in name
    }
    rows = [
        {"id": f"video{number}", "split": split, "caption": list(map(spell, captions[f"video{number}"]))}
        for split, numbers in usable.items()
        for number in numbers
    ]
    spell.warn(path)
    return rows


def _rmn_rows(captions: Any, row_numbers: Any, path: Path) -> Entries:
    vocabulary = read_plain_pickle(_vocabulary_beside(path, "_captions_", "vocab.pkl"))
    spell = _Speller(dict(enumerate(vocabulary["idx2word"])), marks=(0, 1, 2), unknown=3)
    rows = [
        {"id": int(row), "caption": spell(tokens)} for tokens, row in zip(captions, row_numbers, strict=True)
    ]
    spell.warn(path)
    return rows


def _xmodaler_rows(entries: Any, path: Path) -> Entries:
    lines = read_text(_vocabulary_beside(path, "_caption_anno_", "vocabulary.txt")).split("\n")
    words = [line.strip() for line in lines]
    unknown = words.index("UNK") + 1 if "UNK" in words else None
    spell = _Speller(dict(enumerate(words, start=1)), marks=(-1, 0), unknown=unknown)
    rows = [
        {
            "id": entry.get("video_id", entry.get("image_id")),
            "caption": list(map(spell, np.atleast_2d(entry["target_ids"]))),
        }
        for entry in entries
    ]
    spell.warn(path)
    return rows


def _vocabulary_beside(path: Path, infix: str, name: str) -> Path:
    """The vocabulary's name may begin with the dataset's, as the captions' does, or have no prefix."""
    names = [f"{path.stem.partition(infix)[0]}_{name}", name]
    for vocabulary in map(path.with_name, names):
        if vocabulary.is_file():
            return vocabulary
    raise LfanError(f"{path} holds token ids. Put their vocabulary beside it, as {' or '.join(names)}.")


class _Speller:
    """Turns token ids back into a caption, and counts unknown words. `marks` are special ids to drop."""

    def __init__(self, words: Mapping[int, str], marks: Iterable[int], unknown: int | None) -> None:
        self.words, self.unknown = words, unknown
        self.silent = {*marks, unknown}
        self.lost = 0

    def __call__(self, tokens: Any) -> str:
        ids = tokens.tolist() if isinstance(tokens, np.ndarray) else list(tokens)
        self.lost += ids.count(self.unknown)
        return " ".join(self.words[token] for token in ids if token not in self.silent)

    def warn(self, path: Path) -> None:
        if self.lost:
            log.warning(
                "%s has lost %d rare words to its vocabulary. Scores against these captions cannot be "
                "compared with published ones; use the original references for validation and test.",
                path,
                self.lost,
            )
