"""The layouts in which the captioning and sign language data sets are published."""

from collections.abc import Iterable
from statistics import mode

from lfan.data.formats.base import CaptionFormat, TableFormat
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record, Row, numbered
from lfan.data.formats.times import pairs_in
from lfan.io.pickles import read_plain_pickle


class MsrVtt(CaptionFormat):
    def owns(self, file: CaptionFile) -> bool:
        return isinstance(file.content, dict) and "sentences" in file.content

    def read(self, file: CaptionFile) -> Iterable[Record]:
        splits = {video["video_id"]: video.get("split") for video in file.content.get("videos", [])}
        rows = numbered(file.content["sentences"])
        return file.records(rows, lambda row: [{**row, "split": splits.get(row["video_id"])}])


class Coco(CaptionFormat):
    def owns(self, file: CaptionFile) -> bool:
        return isinstance(file.content, dict) and "annotations" in file.content

    def read(self, file: CaptionFile) -> Iterable[Record]:
        paths = {image["id"]: image.get("file_name") for image in file.content.get("images", [])}
        rows = numbered(file.content["annotations"])
        return file.records(rows, lambda row: [{**row, "path": paths.get(row["image_id"])}])


class Msvd(TableFormat):
    """The corpus CSV, of which the English rows are read. A clip is named after its place in its source."""

    columns, timed = ("VideoID", "Start", "End", "Language", "Description"), False

    def convert(self, row: Row) -> Iterable[Row]:
        source, start, end, language = (str(row.get(name, "")).strip() for name in self.columns[:4])
        if language.lower() == "english":
            yield {**row, "VideoID": source and f"{source}_{start}_{end}"}


class Vatex(TableFormat):
    """English, unless `caption_field` is `chCap`."""

    columns, timed = ("enCap",), False

    def convert(self, row: Row) -> Iterable[Row]:
        yield {"caption": row["enCap"], **row}


class WebVid(TableFormat):
    columns = ("videoid", "name")

    def owns(self, file: CaptionFile) -> bool:
        return super().owns(file) and file.table() is None

    def convert(self, row: Row) -> Iterable[Row]:
        yield {"caption": row.pop("name"), **row}


class DiDeMo(TableFormat):
    """Each annotator gives the first and last of a moment's chunks. The commonest answer is taken."""

    columns, chunk_seconds = ("times", "num_segments"), 5

    def convert(self, row: Row) -> Iterable[Row]:
        first, last = map(int, mode(pairs_in(row.pop("times"))))
        yield {**row, "start": self.chunk_seconds * first, "end": self.chunk_seconds * (last + 1)}


class Tvc(TableFormat):
    """TVR too."""

    columns = ("vid_name", "ts")

    def convert(self, row: Row) -> Iterable[Row]:
        row.pop("clip_id", None)  # which numbers the spans, and names no file
        yield row


class OpenSoraPlan(TableFormat):
    """`cut` counts frames. A file that has none is an ordinary table."""

    columns = ("cap", "cut", "fps")

    def convert(self, row: Row) -> Iterable[Row]:
        for frames in pairs_in(row.pop("cut", None)):
            row["start"], row["end"] = (float(frame) / float(row["fps"]) for frame in frames)
        yield row


class YouCook2(TableFormat):
    columns = ("annotations",)

    def owns(self, file: CaptionFile) -> bool:
        return bool(file.objects) and super().owns(file) and file.table() is None

    def convert(self, row: Row) -> Iterable[Row]:
        row.pop("video_url", None)  # which would suggest that the file is cut already
        return [{**step, **row} for step in row.get("annotations", [])]  # a step's `id` is only its number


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
