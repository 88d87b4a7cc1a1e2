"""What the report of a library says: each row of a listing, with a picture."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

from lfan.inference.library.reading import LibraryRow, read_library, unchanged_videos
from lfan.reports import data_url
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.video.inputs import open_input
from lfan.video.reader import VideoError

SHOWN = ("video_id", "start", "end", "caption", "keywords", "blank", "still", "corrected")

log = logging.getLogger(__name__)


def describe_library(listing: Path, page: Path, pictures: int) -> dict[str, Any]:
    """The values for assets/library.html. The least confident rows get the `pictures`."""
    if not (rows := sorted(read_library(listing), key=lambda row: (row.path, row.start or 0))):
        raise LfanError(f"{listing} has no captions. Run `lfan caption` with it as --out.")
    unchanged, wanted = unchanged_videos(rows), defaultdict(list)
    ranked = sorted(rows, key=lambda row: (_confidence(row) is None, _confidence(row)))
    for row in [row for row in ranked if row.path in unchanged][:pictures]:
        wanted[row.path].append(row)
    thumbnails = dict(each for of_video in track(wanted.values(), "Pictures") for each in _pictures(of_video))
    shots = [
        {key: getattr(row, key) for key in SHOWN}
        | {"confidence": _confidence(row), "picture": thumbnails.get(row)}
        | {"link": _link(row, page) if row.path in unchanged else None}
        for row in rows
    ]
    lost = sorted({row.video_id for row in rows if row.path not in unchanged})
    notice = f"These videos are gone or changed, and have no pictures: {some_of(lost)}. Caption them again."
    return {
        "notices": [notice] if lost else [],
        "noun": "videos" if rows[0].start is None else "shots",
        "shots": shots,
        "pictured": len(thumbnails),
    }


def _confidence(row: LibraryRow) -> float | None:
    """That of a corrected row was of another caption."""
    return None if row.corrected else row.confidence


def _pictures(rows: Sequence[LibraryRow]) -> Iterator[tuple[LibraryRow, str]]:
    """The middle frame of each of one video's rows, unless it is damaged."""
    try:
        with open_input(rows[0].path) as video:
            middles = defaultdict(list)
            for row in rows:
                start, end = row.start or video.start, row.end or video.start + video.duration
                middles[(start + end) / 2 - video.start].append(row)
            for frame, times in video.frames_or_errors_at(middles):
                if not isinstance(frame, VideoError):
                    yield from ((row, data_url(frame)) for time in times for row in middles[time])
    except VideoError as error:
        log.warning("No pictures of %s", error)


def _link(row: LibraryRow, page: Path) -> str | None:
    """Relative, so that it holds when the page is handed over with the videos."""
    with suppress(ValueError):  # on another Windows drive
        relative = Path(os.path.relpath(row.path, page.parent)).as_posix()
        return quote(os.fsencode(relative)) + ("" if row.start is None else f"#t={row.start},{row.end}")
    return None
