"""Which column of a table, or key of an object, holds what."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

# Accepted names, in order of preference, as `column_name` spells them.
ID_FIELDS = ("videoid", "imageid", "clipid")
PATH_FIELDS = ("path", "videopath", "filepath", "file", "filename", "video", "clip")
# Beside a path, these are often the row's number rather than the video's id.
LAST_RESORT_ID_FIELDS = ("id", "name", "videofilename", "videoname", "vid", "vidname")
PREDICTION_FIELDS = (
    "prediction",
    "pred",
    "predictedcaption",
    "predcaption",
    "generatedcaption",
    "hypothesis",
)
# The first group that a file has is read. Within a group, no name is a better guess than another.
CAPTION_GROUPS = (
    ("caption", "captions"),
    ("sentence", "sentences", "description", "translation", "text"),
    PREDICTION_FIELDS,
    ("cap", "caps", "desc", "descs", "descriptions", "rawtext"),
)
GLOSS_FIELDS = ("gloss", "glosses", "orth")
# Unlike `split`, these may also hold something else, such as a topic.
OTHER_SPLIT_FIELDS = ("subset", "set", "partition", "datasplit", "splitname", "fold", "phase")

_NUMBERED = re.compile(r"(.*?)[.#(]?([0-9]{1,4})\)?")

# The one field to read captions from, or a group of names to try before the usual ones.
CaptionField = str | tuple[str, ...] | None


@lru_cache(1024)  # a table's reader asks about the first cell of every row
def column_name(header: Any) -> str:
    """`Video ID`, `video_id` and `videoID` are one name."""
    return re.sub(r"[\s_-]", "", str(header)).lower()


class Columns:
    """The roles of a row's keys. Each attribute lists keys as the file spells them, the best one first."""

    def __init__(self, keys: Iterable[Any], caption_field: CaptionField = None) -> None:
        self.keys = {column_name(key): key for key in keys}
        self.ids = self.among(ID_FIELDS)
        self.paths = self.among(PATH_FIELDS)
        self.last_resort_ids = self.among(LAST_RESORT_ID_FIELDS)
        self.glosses = self.among(GLOSS_FIELDS)
        self.split = self.among(["split"])
        self.other_splits = self.among(OTHER_SPLIT_FIELDS)

        # Each entry is one kind of text, with its numbered columns: `Caption`, `Caption 2`.
        self.captions = self._caption_columns(caption_field)
        texts = self.among(name for group in CAPTION_GROUPS for name in group)
        self.unread_texts = [key for key in texts if not any(key in kind for kind in self.captions)]
        self.has_video = bool(self.ids or self.paths or self.last_resort_ids)
        self.are_enough = self.has_video and bool(self.captions or self.glosses)

    def among(self, names: Iterable[str]) -> list[Any]:
        return [self.keys[name] for name in names if name in self.keys]

    def _caption_columns(self, caption_field: CaptionField) -> list[list[Any]]:
        if isinstance(caption_field, str) and caption_field:
            name = column_name(caption_field)
            return [kind] if (kind := self.among([name]) or self._with_numbered(name)) else []
        for group in (caption_field or (), *CAPTION_GROUPS):
            if kinds := [kind for name in group if (kind := self._with_numbered(name))]:
                return kinds
        return []

    def _with_numbered(self, name: str) -> list[Any]:
        numbered = (other for other in self.keys if (it := _NUMBERED.fullmatch(other)) and it[1] == name)
        return self.among([name, *numbered])
