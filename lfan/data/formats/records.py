"""Every caption file or folder, whatever its format, as a flat list of records."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lfan.data.formats import FORMATS
from lfan.data.formats.base import CaptionFormat
from lfan.data.formats.columns import CaptionField
from lfan.data.formats.file import CaptionFile
from lfan.data.formats.rows import Record, faults_at, known_split, split_name
from lfan.data.ids import without_ending
from lfan.runtime.errors import LfanError, some_of

__all__ = ["Record", "as_prediction_list", "caption_files", "read_annotations", "read_records", "split_name"]

log = logging.getLogger(__name__)


@dataclass
class Annotations:
    records: list[Record]
    format: str
    notes: list[str]  # the choices that were made in reading them
    doubts: list[str]


def read_records(
    path: Path,
    encoding: str = "utf-8",
    caption_field: CaptionField = None,
    format: str | None = None,
    *,
    whole: bool = True,
) -> list[Record]:
    """`caption_field` names the field to read captions from. With `whole`, none may lack words."""
    annotations = read_annotations(path, encoding, caption_field, format)
    for note in annotations.notes:
        log.info("%s: %s", path, note)
    if whole:
        require_whole(annotations.records)
    return annotations.records


def read_annotations(
    path: Path, encoding: str = "utf-8", caption_field: CaptionField = None, format: str | None = None
) -> Annotations:
    """Without the name of a `format`, each is asked whether the file is its own."""
    formats = _formats(format)
    if not path.is_dir():
        return read_file(CaptionFile(path, encoding, caption_field), formats)
    if not (found := caption_files(path, format)):
        raise LfanError(
            f"{path} is a folder with no captions that lfan knows. Name a file of captions. For a folder of "
            "NAME.txt files that lie apart from their videos, set data.format=sidecars."
        )
    name, *others = found
    paths = formats[name].choose(found[name], caption_field)
    stems = Counter(without_ending(str(each.with_suffix(""))) for each in paths)
    if twice := [stem for stem, count in stems.items() if count > 1]:
        raise LfanError(
            f"{path} has captions in two formats or files for {some_of(twice)}. Keep one of each."
        )
    parts = [read_file(CaptionFile(each, encoding, caption_field), {name: formats[name]}) for each in paths]
    records = []
    for each, part in zip(paths, parts, strict=True):
        # A file below a folder such as `train` is in that split, unless its rows say otherwise.
        split = next(filter(None, map(known_split, each.relative_to(path).parts)), None)
        records += [replace(record, split=record.split or split) for record in part.records]
    notes = list(dict.fromkeys(note for part in parts for note in part.notes))
    if unread := len(found[name]) - len(paths):
        notes.append(f"{unread} files are passed over, as not of {caption_field!r}.")
    notes += [f"The folder's {other} are passed over. data.format={other} reads them." for other in others]
    return Annotations(records, name, notes, [it for part in parts for it in part.doubts])


def caption_files(folder: Path, format: str | None = None) -> dict[str, list[Path]]:
    """The files that a folder may stand for, by format. The first format is the one that is read."""
    below = sorted(path for path in folder.rglob("*") if not path.name.startswith(".") and path.is_file())
    return {
        name: paths for name, each in _formats(format).items() if (paths := each.find(below, bool(format)))
    }


def require_whole(records: Sequence[Record]) -> None:
    """Scores against captions that have lost words would be wrong."""
    if broken := [record for record in records if record.lacks_words]:
        raise LfanError(
            f"{broken[0].source} has lost rare words to its vocabulary, in {len(broken)} captions of "
            f"{some_of(dict.fromkeys(record.video_id for record in broken), 3)}. It can only be trained on. "
            "For validation, test and scoring, give the data set's original captions."
        )


def as_prediction_list(captions: Mapping[str, str]) -> list[dict[str, str]]:
    """The JSON layout in which lfan writes captions."""
    return [{"video_id": video_id, "caption": caption} for video_id, caption in captions.items()]


def _formats(name: str | None) -> dict[str, CaptionFormat]:
    """In the order in which they are asked."""
    names = list(FORMATS)
    if name and name not in names:
        raise LfanError(
            f"There is no caption format {name!r}, only {', '.join(sorted(names))}. "
            "Load your own with --plugin FILE."
        )
    return {each: FORMATS[each]() for each in ([name] if name else reversed(names))}


def read_file(file: CaptionFile, formats: Mapping[str, CaptionFormat] | None = None) -> Annotations:
    formats = formats or _formats(None)
    name = next(name for name, each in formats.items() if len(formats) == 1 or each.owns(file))
    with faults_at(file.path, lambda: f"as {name}"):
        records = list(formats[name].read(file))
    if not records:
        raise LfanError(f"{file.path} holds no captions.")
    source = str(file.path)
    for record in records:
        record.source = source
    return Annotations(records, name, sorted(file.notes), file.doubts)
