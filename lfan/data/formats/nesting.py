"""Rows that keep their captions in a list of objects."""

from typing import Any

from lfan.data.formats.columns import CaptionField, Columns
from lfan.runtime.errors import LfanError, some_of


def unnested(row: Any, caption_field: CaptionField) -> list[Any]:
    """A row for each of those objects, with the outer row's fields. Any other row is given as it is."""
    if not isinstance(row, dict) or list not in map(type, row.values()):
        return [row]
    if not (lists := [key for key, value in row.items() if _holds_captions(value, caption_field)]):
        return [row]
    columns = Columns(row, caption_field)
    own = [key for kind in columns.captions for key in kind]
    if own and not (lists := [key for key in lists if key in own]):  # such as comments beside a caption
        return [row]
    if len(lists) > 1:
        raise LfanError(f"each of {some_of(lists)} could hold the captions. Keep only one.")
    outer = {key: row[key] for key in row if key not in (*lists, *own, *columns.unread_texts)}
    inner = Columns(row[lists[0]][0])
    numbers = inner.ids + inner.last_resort_ids if columns.has_video else []  # these count a video's captions
    return [outer | {key: each[key] for key in each if key not in numbers} for each in row[lists[0]]]


def _holds_captions(value: Any, caption_field: CaptionField) -> bool:
    first = value[0] if isinstance(value, list) and value else None
    return isinstance(first, dict) and bool(Columns(first, caption_field).captions)
