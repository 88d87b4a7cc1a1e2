"""Every caption file, whatever its layout, as a flat list of records."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lfan.data.annotations.pickled import pickled_rows
from lfan.data.annotations.tables import column_name, read_table
from lfan.data.ids import file_stem, without_ending
from lfan.io.files import parse_json, read_text
from lfan.io.pickles import PICKLE_SUFFIXES, read_plain_pickle
from lfan.runtime.errors import LfanError

# Accepted field names, in order of preference, as `column_name` spells them.
ID_FIELDS = ("sentencename", "videoid", "imageid", "clipid")
PATH_FIELDS = ("path", "videopath", "filepath", "file", "filename", "video", "clip")
# Beside a path, these are often the row's number rather than the video's id.
LAST_RESORT_ID_FIELDS = ("id", "name")
CAPTION_FIELDS = ("caption", "captions", "sentence", "description", "translation", "text", "encap", "chcap")
GLOSS_FIELDS = ("gloss", "glosses", "orth")
GFSLT_SUFFIXES = (".train", ".dev", ".test")

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("validation", "validate", "valid", "val", "dev"), "validation"),
    **dict.fromkeys(("test", "testing"), "test"),
}

# JSON can spell half of a character, which no file could then be written with.
_SURROGATE = re.compile("[\ud800-\udfff]")
# MSVD's AllVideoDescriptions.txt begins with such lines. An id such as #12 is none.
_COMMENT = re.compile("#+( |$)")

Fields = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Record:
    video_id: str
    caption: str
    split: str | None = None
    file_stem: str | None = None  # when the record names a file as well as an id
    glosses: tuple[str, ...] = ()


def split_name(name: str, origin: str) -> str:
    try:
        return SPLIT_NAMES[name.strip().lower()]
    except KeyError:
        raise LfanError(f"{origin}: unknown split {name!r}. Use train, validation or test.") from None


def read_records(path: Path, encoding: str = "utf-8", caption_field: str | None = None) -> list[Record]:
    """`caption_field` names the one field to read captions from, such as VATEX's `chCap`."""
    suffix = path.suffix.lower()
    names = (column_name(caption_field),) if caption_field else CAPTION_FIELDS
    if suffix in GFSLT_SUFFIXES:
        rows = _gfslt_rows(path)
    elif suffix in PICKLE_SUFFIXES:
        rows = pickled_rows(read_plain_pickle(path), path)
    elif suffix == ".json":
        rows = _json_rows(read_text(path, encoding), path)
    elif suffix in (".jsonl", ".ndjson"):
        rows = _json_lines(read_text(path, encoding), path)
    else:
        rows = _text_rows(read_text(path, encoding), path, names)
    return as_records(rows, path, names)


def as_records(
    rows: Iterator[tuple[str, Any]], path: Path, caption_fields: Sequence[str] = CAPTION_FIELDS
) -> list[Record]:
    """`rows` are objects of any accepted fields, each with its place in the file."""
    records = [record for place, row in rows for record in _records(row, f"{path}, {place}", caption_fields)]
    if not records:
        raise LfanError(f"{path} holds no captions.")
    return records


def as_prediction_list(captions: Mapping[str, str]) -> list[dict[str, str]]:
    """The JSON layout in which lfan writes captions."""
    return [{"video_id": video_id, "caption": caption} for video_id, caption in captions.items()]


def _gfslt_rows(path: Path) -> Iterator[tuple[str, Any]]:
    labels = read_plain_pickle(path, gzipped=True)
    if not isinstance(labels, dict) or not all(isinstance(label, dict) for label in labels.values()):
        raise LfanError(f"{path} must map each clip's name to its labels, as GFSLT-VLP's label files do.")
    for name, label in labels.items():
        yield repr(name), {"path": name, "text": label.get("text"), "gloss": label.get("gloss")}


def _json_rows(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    content = parse_json(text, path)
    if isinstance(content, dict):
        listed = [key for key in ("sentences", "annotations", "predictions") if key in content]
        if listed == ["sentences"]:
            content = _msrvtt_rows(content, path)
        elif listed == ["annotations"]:
            content = _coco_rows(content, path)
        elif listed:
            content = content[listed[-1]]
        else:
            content = [{"id": video_id, "caption": captions} for video_id, captions in content.items()]
    if not isinstance(content, list):
        raise LfanError(f"{path} must hold a list of objects with a video_id and a caption.")
    return ((f"entry {number}", row) for number, row in enumerate(content, start=1))


def _msrvtt_rows(content: Fields, path: Path) -> list[Fields]:
    try:
        splits = {video["video_id"]: video.get("split") for video in content.get("videos", [])}
        return [{**row, "split": splits.get(row["video_id"])} for row in content["sentences"]]
    except (KeyError, TypeError) as error:
        raise LfanError(f"{path}: each of MSR-VTT's `videos` and `sentences` needs a video_id.") from error


def _coco_rows(content: Fields, path: Path) -> list[Fields]:
    try:
        files = {image["id"]: image.get("file_name") for image in content.get("images", [])}
        return [{**row, "path": files.get(row["image_id"])} for row in content["annotations"]]
    except (KeyError, TypeError) as error:
        raise LfanError(f"{path}: COCO `images` need an id, and `annotations` an image_id.") from error


def _json_lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    for number, line in numbered_lines(text):
        yield f"line {number}", parse_json(line, f"{path}, line {number},")


def _text_rows(text: str, path: Path, caption_fields: Sequence[str]) -> Iterator[tuple[str, Any]]:
    if (table := read_table(text, path, lambda columns: _is_header(columns, caption_fields))) is not None:
        return ((f"line {number}", row) for number, row in table)
    if path.suffix.lower() != ".txt":
        raise LfanError(
            f"{path} has no header that names a video column (video_id or path) and a caption column "
            f"({caption_fields[0]}). Add one. Files of `id caption` lines need none, and must end in .txt."
        )
    return _id_caption_lines(text, path)


def _id_caption_lines(text: str, path: Path) -> Iterator[tuple[str, Any]]:
    """With no header to go by, a line that could be read in another way is refused."""
    tabs = "\t" in text
    for number, line in numbered_lines(text):
        if _COMMENT.match(line.rstrip()):
            continue
        video_id, *rest = line.rstrip().split("\t") if tabs else line.split(maxsplit=1)
        has_no_tab = tabs and not rest and " " in video_id.strip()
        if has_no_tab or len(rest) > 1 or any(mark in video_id for mark in ',;"'):
            raise LfanError(
                f"{path}, line {number}: expected an id, {'one tab' if tabs else 'a space'} and a caption. "
                "A table needs a header row, such as video_id,caption."
            )
        yield f"line {number}", {"id": video_id, "caption": "".join(rest)}


def split_lines(text: str) -> list[str]:
    """A file has one kind of line end. Other line breaks stand inside captions."""
    end = "\n" if "\n" in text else "\r"
    return text.removesuffix(end).split(end)


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(split_lines(text), start=1) if line.strip())


def _is_header(columns: Collection[str], caption_fields: Sequence[str]) -> bool:
    names_video = any(name in columns for name in (*ID_FIELDS, *PATH_FIELDS, *LAST_RESORT_ID_FIELDS))
    return names_video and any(name in columns for name in (*caption_fields, *GLOSS_FIELDS))


def _records(row: Any, origin: str, caption_fields: Sequence[str]) -> Iterator[Record]:
    if not isinstance(row, dict):
        raise LfanError(f"{origin}: expected an object with a video_id and a caption.")
    fields = {column_name(str(key)): value for key, value in row.items()}
    if "orth" in fields:  # PHOENIX, whose `video` is a pattern of frame files
        fields.pop("video", None)
    stem = file_stem(_text(fields, PATH_FIELDS, origin))
    video_id = _text(fields, ID_FIELDS, origin) or stem or _text(fields, LAST_RESORT_ID_FIELDS, origin)

    if {"videoid", "start", "end", "language", "description"} <= fields.keys():  # MSVD's corpus CSV
        if _text(fields, ["language"], origin).lower() != "english":
            return
        video_id = video_id and "_".join(
            [video_id, *(_text(fields, [end], origin) for end in ("start", "end"))]
        )
    if not video_id:
        raise LfanError(f"{origin}: no video is named. Give a video_id or a path.")

    labelled = next((fields[name] for name in GLOSS_FIELDS if fields.get(name) is not None), "")
    glosses = labelled.split() if isinstance(labelled, str) else labelled
    if not isinstance(glosses, list) or not all(isinstance(gloss, str) for gloss in glosses):
        raise LfanError(f"{origin}: the glosses must be text, or a list of texts.")
    # An isolated sign has a gloss and nothing else.
    sign = " ".join(glosses) if glosses and caption_fields == CAPTION_FIELDS else None
    given = next((fields[name] for name in caption_fields if name in fields), sign)
    captions: list[Any] = given if isinstance(given, list) else [given]
    if not all(isinstance(caption, str) for caption in captions):
        raise LfanError(f"{origin}: the {caption_fields[0]} is missing or is not text.")
    if _SURROGATE.search("".join([video_id, stem, *captions, *glosses])):
        raise LfanError(f"{origin}: an escape such as \\ud83d is half of a character. Remove or complete it.")
    split = split_name(name, origin) if (name := _text(fields, ["split"], origin)) else None
    video_id, glosses = without_ending(video_id), tuple(glosses)
    # A video with an empty list is reported like one with an empty caption.
    for caption in captions or [""]:
        yield Record(video_id, " ".join(caption.split()), split, stem or None, glosses)


def _text(fields: Fields, names: Collection[str], origin: str) -> str:
    """The first of these fields that is filled in, or an empty string."""
    for name in names:
        if (value := fields.get(name)) is None:
            continue
        if isinstance(value, bool) or not isinstance(value, str | int):
            raise LfanError(f"{origin}: {name} must be text, or digits with no point, not {value!r:.40}.")
        if text := str(value).strip():
            return text
    return ""
