"""Shots as markers on a clip, for editing software."""

import os
from collections.abc import Iterable
from pathlib import Path

from lfan.inference.results import Shot
from lfan.video.container import open_track
from lfan.video.inputs import open_input
from lfan.video.pictures import FPS, Pictures
from lfan.video.timeline import frame_length


def to_otio(shots: Iterable[Shot], video: Path) -> str:
    """An OpenTimelineIO timeline of the whole video. Times are whole frames, counted from its first."""
    import opentimelineio as otio

    with open_input(video) as opened:
        first, duration, rate = opened.start, opened.duration, float(FPS)
        if video.is_file() and not isinstance(opened, Pictures):
            with open_track(video) as (_, track):
                rate = 1 / frame_length(track)

    def frames(start: float, end: float) -> otio.opentime.TimeRange:
        edges = (otio.opentime.RationalTime(round((time - first) * rate), rate) for time in (start, end))
        return otio.opentime.TimeRange.range_from_start_end_time(*edges)

    whole, name = frames(first, first + duration), os.fsencode(video.name).decode(errors="replace")
    media = otio.schema.ExternalReference(video.absolute().as_uri(), whole)
    clip = otio.schema.Clip(name, media, whole)
    for shot in shots:
        colour = otio.schema.MarkerColor.BLACK if shot.blank else otio.schema.MarkerColor.GREEN
        span = frames(shot.start, shot.end)
        clip.markers.append(otio.schema.Marker(shot.caption, span, colour, comment=", ".join(shot.keywords)))
    timeline = otio.schema.Timeline(name, [otio.schema.Track(children=[clip])])
    return str(timeline.to_json_string())
