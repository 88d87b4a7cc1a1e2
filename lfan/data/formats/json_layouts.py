"""Captions in JSON and JSON Lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lfan.data.formats.rows import Fields, Rows
from lfan.io.files import numbered_lines, parse_json, read_text
from lfan.runtime.errors import LfanError


def _text(path: Path, encoding: str) -> str:
    """JSON is UTF-8 whatever `encoding` says, since that option may be meant for another file.

    Release 0.1.0 applied the option to JSON too, so a file that is not UTF-8 is still read with it.
    """
    try:
        return read_text(path)
    except LfanError:
        return read_text(path, encoding)


def json_lines_rows(path: Path, encoding: str) -> Rows:
    for number, line in numbered_lines(_text(path, encoding)):
        place = f"line {number}"
        for row in _spread(parse_json(line, f"{path}, {place},"), f"{path}, {place}"):
            yield place, row


def json_rows(path: Path, encoding: str) -> Rows:
    match content := parse_json(_text(path, encoding), path):
        case {"predictions": entries}:
            pass
        case {"annotations": _} if "sentences" not in content:
            entries = _coco(content, path)
        case {"sentences": _}:
            entries = _msrvtt(content, path)
        # YouCook2, and the results of dense captioning on ActivityNet
        case {"database": dict(videos)} | {"results": dict(videos)}:
            entries = _by_id(videos)
        case dict():
            entries = _by_id(content)
        case _:
            entries = content
    if not isinstance(entries, list):
        raise LfanError(f"{path} must hold a list of objects with a video_id and a caption.")
    for number, entry in enumerate(entries, start=1):
        place = f"entry {number}"
        for row in _spread(entry, f"{path}, {place}"):
            yield place, row


def _by_id(videos: Fields) -> list[Fields]:
    """Each id leads to a caption, to an object, or to a list of either."""
    rows: list[Fields] = []
    for video_id, value in videos.items():
        objects = [value] if isinstance(value, dict) else value
        if objects and isinstance(objects, list) and all(isinstance(each, dict) for each in objects):
            rows += [{**each, "video_id": video_id} for each in objects]
        else:
            rows.append({"id": video_id, "caption": value})
    return rows


def _spread(entry: Any, origin: str) -> Iterator[Any]:
    """One row for each span of an entry that lists a whole video's spans. Any other entry is one row."""
    if not isinstance(entry, dict):
        yield entry
    elif "timestamps" in entry and "sentences" in entry:  # ActivityNet Captions
        video = dict(entry)
        times, sentences = video.pop("timestamps"), video.pop("sentences")
        if not (isinstance(times, list) and isinstance(sentences, list) and len(times) == len(sentences)):
            raise LfanError(f"{origin}: `timestamps` and `sentences` must be lists of the same length.")
        for pair, sentence in zip(times, sentences, strict=True):
            if not isinstance(pair, list) or len(pair) != 2:
                raise LfanError(f"{origin}: each of the `timestamps` must be a start and an end.")
            yield {**video, "start": pair[0], "end": pair[1], "sentence": sentence}
    elif isinstance(steps := entry.get("annotations"), list) and all(
        isinstance(step, dict) and "segment" in step for step in steps
    ):  # YouCook2, where a step's `id` is only its number
        video = {key: value for key, value in entry.items() if key != "video_url"}  # the file is not cut
        for step in steps:
            yield {**step, **video}
    else:
        yield entry


def _msrvtt(content: Fields, path: Path) -> list[Fields]:
    try:
        splits = {video["video_id"]: video.get("split") for video in content.get("videos", [])}
        return [{**row, "split": splits.get(row["video_id"])} for row in content["sentences"]]
    except (KeyError, TypeError) as error:
        raise LfanError(f"{path}: each of MSR-VTT's `videos` and `sentences` needs a video_id.") from error


def _coco(content: Fields, path: Path) -> list[Fields]:
    try:
        files = {image["id"]: image.get("file_name") for image in content.get("images", [])}
        return [{**row, "path": files.get(row["image_id"])} for row in content["annotations"]]
    except (KeyError, TypeError) as error:
        raise LfanError(f"{path}: COCO `images` need an id, and `annotations` an image_id.") from error
