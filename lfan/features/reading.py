"""Many clips to their features, with one decoding pass for each file."""

import os
from collections import defaultdict, deque
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing
from itertools import repeat

from lfan.features.featurizer import Featurizer
from lfan.features.frames import PreparedVideo
from lfan.runtime.lanes import Pending
from lfan.runtime.memory import reusing_memory
from lfan.runtime.prefetch import one_ahead
from lfan.runtime.progress import track
from lfan.structures import Features
from lfan.video.excerpts import ClipSource, clip_of, file_of
from lfan.video.frame_folder import open_video
from lfan.video.reader import Video, VideoError

Outcome = tuple[Video, dict[str, Features]] | VideoError


def by_file(videos: Mapping[str, ClipSource]) -> list[dict[str, ClipSource]]:
    files: dict[str, dict[str, ClipSource]] = defaultdict(dict)
    for video_id, clip in videos.items():
        files[os.path.realpath(file_of(clip))][video_id] = clip
    return list(files.values())


def features_of(
    featurizer: Featurizer, videos: Mapping[str, ClipSource], missing: Mapping[str, list[str]]
) -> Generator[tuple[str, Outcome], None, None]:
    """Each video's missing streams, or its error. A thread decodes the next while the extractors run."""
    files = by_file({video_id: videos[video_id] for video_id in missing})
    decoded = (each for clips in files for each in _read_file(featurizer, clips, missing))
    readings = one_ahead(lambda _: next(decoded), missing, one_core=featurizer.device.type == "cpu")
    started: deque[tuple[str, Video, Pending[dict[str, Features]]]] = deque()

    def finished(wait: bool) -> Iterator[tuple[str, Outcome]]:
        while started and (wait or started[0][2].is_done()):
            video_id, video, features = started.popleft()
            try:
                yield video_id, (video, features.result())
            except VideoError as error:
                yield video_id, error

    with closing(readings), reusing_memory(featurizer.device.type):
        for _, reading in zip(track(missing, "Extracting"), readings, strict=True):
            video_id, prepared = reading.result()
            try:
                if isinstance(prepared, VideoError):
                    raise prepared
                started.append((video_id, prepared.video, featurizer.start(prepared)))
            except VideoError as error:
                yield from finished(wait=True)
                yield video_id, error
            yield from finished(wait=False)
        yield from finished(wait=True)


def _read_file(
    featurizer: Featurizer, sources: Mapping[str, ClipSource], streams: Mapping[str, list[str]]
) -> Iterator[tuple[str, PreparedVideo | VideoError]]:
    """Exactly one outcome for each clip of one file."""
    waiting, clips = dict(sources), {}
    try:
        video = open_video(file_of(next(iter(sources.values()))))
        for video_id, source in sources.items():
            try:
                clips[video_id] = clip_of(video, source)
            except VideoError as error:
                del waiting[video_id]
                yield video_id, error
        if ids := list(clips):
            for number, prepared in featurizer.read_clips([*clips.values()], [streams[key] for key in ids]):
                del waiting[ids[number]]
                yield ids[number], prepared
    except VideoError as error:
        yield from zip(waiting, repeat(error))
