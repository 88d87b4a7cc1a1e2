"""An embedding of each shot of a library, kept in a store. S counts shots.

The stream has one entry for each file and one row for each shot, whose time is the shot's start.
"""

import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

import numpy as np

from lfan.features.digests import weights_digests
from lfan.features.extractors.siglip import Siglip
from lfan.features.featurizer import Featurizer
from lfan.features.pipeline import begin_extraction, describe_videos, open_reader
from lfan.features.recipe import Recipe
from lfan.features.shard_buffer import ShardBuffer
from lfan.features.store.folder import Store
from lfan.features.store.shards import Entry, Location, read_frames
from lfan.features.store.source import Source
from lfan.runtime.progress import track
from lfan.structures import Features
from lfan.video.blank import read_showing
from lfan.video.inputs import open_input
from lfan.video.reader import VideoError
from lfan.video.shots import find_spans

STREAM = "shots"
SAMPLING = {"fps": 0.2, "frames": 3}  # of each shot

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Shots:
    """Those that show something. A file's are together and in order."""

    files: dict[Path, tuple[Source, range]]
    spans: np.ndarray  # [S, 2], in seconds on the player's clock
    vectors: np.ndarray  # [S, D] of float16, of unit length


def recipe_of(backbone: str) -> Recipe:
    extractor = {"type": "siglip", "model": backbone, "int8": True}
    return Recipe.parse(SAMPLING | {"streams": {STREAM: extractor}}, "the search index")


def index_shots(
    store: Store, recipe: Recipe, videos: Mapping[str, Path], device: str
) -> tuple[Shots, dict[str, VideoError]]:
    """Only files whose content the store lacks are decoded. The errors are by id."""
    reader, weights = open_reader(store, recipe), weights_digests(recipe)
    ShardBuffer(store, recipe, weights, precisions={}).require_alike(store, STREAM)  # the query's weights too
    sources, errors = describe_videos(store, reader, videos)
    held = [location for of_id in reader.entries[STREAM].values() for location in of_id]
    known, recorded = {it.source.fingerprint: it for it in held}, {it.source for it in held}

    # A file that was renamed, copied or touched is recorded again, or each search would hash it.
    with closing(ShardBuffer(store, recipe, weights={}, precisions={})) as buffer:
        for video_id, source in sources.items():
            stored = replace(source, path=source.path.encode(errors="backslashreplace").decode())
            if source.fingerprint in known and stored not in recorded:
                buffer.add({STREAM: replace(known[source.fingerprint].entry(video_id), source=source)})

    if new := [video_id for video_id, source in sources.items() if source.fingerprint not in known]:
        store.require_writable([STREAM])
        present = len(sources) - len(new)
        log.info("Indexing %d videos into %s; it holds %d already.", len(new), store.path, present)
        featurizer, buffer = begin_extraction(store, recipe, [STREAM], device, like=store)
        with closing(buffer):
            for video_id in track(new, "Indexing"):
                try:
                    buffer.add({STREAM: _entry(featurizer, video_id, videos[video_id], sources[video_id])})
                except VideoError as error:  # a copy, since the traceback would keep decoded frames alive
                    errors[video_id] = VideoError(error.path, error.reason)
        known = {it.source.fingerprint: it for of_id in store.entries(STREAM).values() for it in of_id}
    readable = {videos[key]: source for key, source in sources.items() if key not in errors}
    return _read(readable, known), errors


def direction(frames: np.ndarray) -> np.ndarray:
    """Embeddings [T, D] to one [D], of unit length."""
    frames = frames.astype(np.float32)
    total = (frames / np.linalg.norm(frames, axis=1, keepdims=True)).sum(axis=0)
    return total / np.linalg.norm(total)


def _entry(featurizer: Featurizer, video_id: str, path: Path, source: Source) -> Entry:
    """The row of a blank or damaged shot is zero."""
    with open_input(path) as video:
        spans, errors, started = find_spans(video), [], {}
        width = cast(Siglip, featurizer.load([STREAM])[STREAM]).shape.hidden_size
        rows = np.zeros((len(spans), width), np.float16)
        for number, shot in read_showing(
            lambda clips: featurizer.read_clips(clips, [[STREAM]] * len(clips)), video, spans
        ):
            if isinstance(shot, VideoError):
                log.warning("Search will miss a shot of %s", shot)
                errors.append(shot)
            elif shot:
                started[number] = featurizer.start(shot)
    for number, features in started.items():
        rows[number] = direction(features.result()[STREAM].values)
    if len(errors) == len(spans):
        raise errors[0]
    starts = video.start + np.array(spans)[:, 0]
    return Entry(video_id, source, (video.start, video.start + video.duration), starts, Features(rows))


def _read(sources: Mapping[Path, Source], known: Mapping[str, Location]) -> Shots:
    paths = sorted(sources, key=lambda path: known[sources[path].fingerprint].shard)
    locations = [known[sources[path].fingerprint] for path in paths]
    most = sum(each.rows.stop - each.rows.start for each in locations)
    files: dict[Path, tuple[Source, range]] = {}
    spans, vectors, count = np.empty((most, 2)), np.empty((0, 0), np.float16), 0
    for path, (span, starts, values) in zip(paths, read_frames(locations), strict=True):
        if not files:  # filled in place, since joining the parts would take twice the memory
            vectors = np.empty((most, values.shape[1]), np.float16)
        shows = values.any(axis=1)
        rows = range(count, count := count + shows.sum())
        files[path] = sources[path], rows
        spans[rows], vectors[rows] = np.c_[starts, [*starts[1:], span[1]]][shows], values[shows]
    return Shots(files, spans[:count], vectors[:count])
