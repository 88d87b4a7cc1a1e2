"""Finding the video files of a run's clips, for their pictures."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lfan.config.paths import data_path
from lfan.data.clips import Clip
from lfan.data.ids import read_id_map
from lfan.data.matching import match_files
from lfan.data.supply import source_of
from lfan.reports.scored import ScoredRun
from lfan.runtime.errors import some_of
from lfan.video.discovery import find_videos
from lfan.video.excerpts import ClipSource

log = logging.getLogger(__name__)


def find_footage(scored: ScoredRun, clips: Sequence[Clip], videos: Path | None) -> dict[str, ClipSource]:
    """By video id, for the clips that have a file in `videos`, or else among the run's own."""
    data, folder = scored.experiment.data, videos or scored.videos
    files = {} if videos else scored.corpus.files
    if not files and folder and (videos or not data.features):
        files = find_videos(folder)
    id_map = data.id_map and read_id_map(data_path(scored.root, data.id_map, "data.id_map"), data.encoding)

    # A file may be named as the clip's features are, or as the annotations name it. The first wins.
    as_annotated = [replace(clip, file_stem=clip.file_id) for clip in clips]
    found = [clip for named in (as_annotated, clips) for clip in match_files(named, files, id_map or {})[0]]
    footage = {clip.video_id: source for clip in found if (source := source_of(clip, files))}
    if (missing := [clip.video_id for clip in clips if clip.video_id not in footage]) and videos:
        log.warning(
            "%s has no video of %s. Those there are %s; if ids are spelt differently, set data.id_map.",
            *(videos, some_of(missing, 3), some_of(files, 3)),
        )
    elif missing:
        log.info("Clips without a video file have no pictures. --videos names a folder of them.")
    return footage
