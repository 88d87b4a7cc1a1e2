"""The layouts of the sign language corpora, all of which come as cut clips."""

from collections.abc import Iterable

from lfan.data.formats.base import CaptionFormat, TableFormat
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record, Row
from lfan.io.pickles import read_plain_pickle


class Phoenix(TableFormat):
    columns, timed = ("name", "orth"), False

    def convert(self, row: Row) -> Iterable[Row]:
        yield {**row, "video": None}  # a pattern of frame files


class How2Sign(TableFormat):
    columns, timed, quotes_in_tsv = ("SENTENCE_NAME",), False, False

    def convert(self, row: Row) -> Iterable[Row]:
        yield {**row, "video_id": row["SENTENCE_NAME"]}


class CslDaily(TableFormat):
    """In `video_map.txt`, the sentence is the `char` column, with a space after each character."""

    columns = ("name", "gloss", "char", "word")

    def convert(self, row: Row) -> Iterable[Row]:
        yield {"caption": "".join(row["char"].split()), **row}


class Gfslt(CaptionFormat):
    """GFSLT-VLP's gzipped pickles, which map each clip's name to its labels."""

    def owns(self, file: CaptionFile) -> bool:
        return file.suffix in (".train", ".dev", ".test")

    def read(self, file: CaptionFile) -> Iterable[Record]:
        return file.records(
            (repr(name), {"path": name, "text": label.get("text"), "gloss": label.get("gloss")})
            for name, label in read_plain_pickle(file.path, gzipped=True).items()
        )
