"""The pickles in which other captioning projects keep their captions."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from lfan.data.formats.base import CaptionFormat, TableFormat
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record, numbered, split_name
from lfan.io.files import read_text
from lfan.io.pickles import PICKLE_SUFFIXES, read_plain_pickle
from lfan.runtime.errors import LfanError


class PickledDict(CaptionFormat):
    """From each id to its captions."""

    def owns(self, file: CaptionFile) -> bool:
        return file.suffix in PICKLE_SUFFIXES and isinstance(file.content, dict)

    def read(self, file: CaptionFile) -> Iterable[Record]:
        rows = (
            {"id": name, "caption": [*map(self._text, held)] if isinstance(held, list | tuple) else held}
            for name, held in file.content.items()
        )
        return file.records(numbered(rows))

    def _text(self, entry: Any) -> Any:
        if isinstance(entry, dict):  # CARE's refs.pkl
            return entry["caption"]
        if not isinstance(entry, list | tuple):
            return entry
        # CLIP4Caption lists a caption's words. HMN puts the caption before its token ids.
        return " ".join(entry) if all(isinstance(word, str) for word in entry) else entry[0]


class Care(CaptionFormat):
    def owns(self, file: CaptionFile) -> bool:
        return file.suffix in PICKLE_SUFFIXES and isinstance(file.content, dict) and "info" in file.content

    def read(self, file: CaptionFile) -> Iterable[Record]:
        splits, words = file.content["info"]["split"], file.content["info"]["itow"]
        for name in (name for name in splits if "activate_" not in name):
            # For VATEX, `activate_train` lists those of `train` that could be downloaded.
            for video_id in (f"video{number}" for number in splits.get(f"activate_{name}", splits[name])):
                for tokens in file.content["captions"][video_id]:
                    record = _spelt(video_id, tokens, words, marks=(0, 2, 3, 4, 5), unknown=1)
                    record.split = split_name(name, str(file.path))
                    yield record


class Rmn(CaptionFormat):
    """Token ids, parts of speech, lengths, and the rows of the features."""

    def owns(self, file: CaptionFile) -> bool:
        is_list = file.suffix in PICKLE_SUFFIXES and isinstance(file.content, list | tuple)
        return is_list and len(file.content) == 4 and not isinstance(file.content[0], dict)

    def read(self, file: CaptionFile) -> Iterable[Record]:
        vocabulary = read_plain_pickle(_vocabulary_beside(file.path, "_captions_", "vocab.pkl"))
        words = dict(enumerate(vocabulary["idx2word"]))
        for tokens, row in zip(file.content[0], file.content[3], strict=True):
            yield _spelt(int(row), tokens, words, marks=(0, 1, 2), unknown=3)


class XModaler(TableFormat):
    columns = ("tokens_ids", "target_ids")

    def read(self, file: CaptionFile) -> Iterable[Record]:
        lines = read_text(_vocabulary_beside(file.path, "_caption_anno_", "vocabulary.txt")).split("\n")
        words = dict(enumerate(map(str.strip, lines), start=1))
        unknown = next((token for token, word in words.items() if word == "UNK"), None)
        for entry in file.content:
            video_id = entry["video_id" if "video_id" in entry else "image_id"]
            for tokens in np.atleast_2d(entry["target_ids"]):
                yield _spelt(video_id, tokens, words, marks=(-1, 0), unknown=unknown)


def _spelt(
    video_id: str | int, tokens: Any, words: Mapping[int, str], marks: Collection[int], unknown: int | None
) -> Record:
    ids = [token for token in np.asarray(tokens).tolist() if token not in marks]
    caption = " ".join(words[token] for token in ids)
    return Record(str(video_id), caption, lacks_words=unknown in ids)


def _vocabulary_beside(path: Path, infix: str, name: str) -> Path:
    """The vocabulary's name may begin with the dataset's, as the captions' does, or have no prefix."""
    names = [f"{path.stem.partition(infix)[0]}_{name}", name]
    for vocabulary in map(path.with_name, names):
        if vocabulary.is_file():
            return vocabulary
    raise LfanError(f"{path} holds token ids. Put their vocabulary beside it, as {' or '.join(names)}.")
