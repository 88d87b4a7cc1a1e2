"""Filling a store with whatever it lacks."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from lfan.config.loading import Settings, load_yaml, origin_of
from lfan.features.digests import weights_digests
from lfan.features.featurizer import Featurizer
from lfan.features.reading import by_file, features_of
from lfan.features.recipe import Recipe
from lfan.features.shard_buffer import ShardBuffer
from lfan.features.store.folder import Store, StoreReader
from lfan.features.store.shards import Entry
from lfan.features.store.source import Source
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.video.discovery import Paths, find_videos, normal_id
from lfan.video.excerpts import ClipSource, VideoPart, file_of
from lfan.video.reader import VideoError

log = logging.getLogger(__name__)


@dataclass
class ExtractionReport:
    """Video ids by outcome. `failed` gives each one's reason, and `fingerprints` the others' content."""

    extracted: list[str] = field(default_factory=list)
    present: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    fingerprints: dict[str, str] = field(default_factory=dict)


@processes.together()
def extract(
    videos: Paths,
    recipe: Settings,
    out: str | Path,
    overrides: Sequence[str] = (),
    *,
    device: str = "auto",
    part: str = "1/1",
) -> ExtractionReport:
    """Add the features of video files and folders to the store at `out`, skipping what it holds.

    `recipe` is a YAML file, the name of a packaged one, or a dictionary. A video that can't be read is
    reported, and the others go on. `part="2/4"` does the second of four parts of the videos, while other
    commands do the rest.
    """
    parsed = Recipe.parse(load_yaml(recipe, overrides), origin_of(recipe))
    return fill_store(Store(Path(out)), parsed, find_videos(videos), device, part)


def open_reader(store: Store, recipe: Recipe, fingerprints: Mapping[str, str] | None = None) -> StoreReader:
    """A reader of the recipe's streams. Features of another recipe are refused."""
    for name in recipe.streams:
        if (stored := store.recipe(name)) is not None:
            recipe.of_stream(name).require_same(stored, store.path / name)
    return StoreReader(store, recipe.streams, fingerprints)


def fingerprint_videos(store: Store, recipe: Recipe, videos: Mapping[str, ClipSource]) -> dict[str, str]:
    """The fingerprints that extraction would record, by id. Files that can't be read are left out.

    A file that the store knows is not hashed, and `fill_store` on this `store` hashes none of them again.
    """
    sources, _ = describe_videos(store, open_reader(store, recipe), videos)
    return {video_id: source.fingerprint for video_id, source in sources.items()}


def fill_store(
    store: Store,
    recipe: Recipe,
    videos: Mapping[str, ClipSource],
    device: str,
    part: str = "1/1",
    like: Store | None = None,
) -> ExtractionReport:
    """Each process extracts its share of the files, and all get the whole report.

    If the features will be read together with those of another store, `like` is that store.
    """
    files = processes.on_main(lambda: by_file(_part_of(videos, part)))
    own = {video_id: clip for clips in processes.own_share(files) for video_id, clip in clips.items()}
    whole = ExtractionReport()
    for report in processes.gather(_extract_missing(store, recipe, own, device, like or store)):
        whole.extracted += report.extracted
        whole.present += report.present
        whole.failed |= report.failed
        whole.fingerprints |= report.fingerprints
    return whole


def _part_of(videos: Mapping[str, ClipSource], part: str) -> dict[str, ClipSource]:
    """The timed parts of one file stay together."""
    is_own = processes.part_filter(part)
    return {
        video_id: clip
        for video_id, clip in videos.items()
        if is_own(normal_id(clip.path.stem) if isinstance(clip, VideoPart) else video_id)
    }


def _extract_missing(
    store: Store, recipe: Recipe, videos: Mapping[str, ClipSource], device: str, like: Store
) -> ExtractionReport:
    report, reader = ExtractionReport(), open_reader(store, recipe)
    sources, unreadable = describe_videos(store, reader, videos)
    for video_id, error in unreadable.items():
        _fail(report, video_id, error)
    missing = _missing_streams(reader, sources)
    report.present = [video_id for video_id in sources if video_id not in missing]
    needed = [name for name in recipe.streams if any(name in streams for streams in missing.values())]
    if needed:
        store.require_writable(needed)
    _warn_of_other_weights(store, recipe, [name for name in recipe.streams if name not in needed])
    _renew_restored(store, recipe, reader, sources)

    if needed:
        share = f" (the first of {processes.count()} processes' shares)" * (processes.count() > 1)
        counts = len(missing), store.path, len(report.present)
        log.info("Extracting %d videos into %s; it holds %d already%s.", *counts, share)
        featurizer, buffer = begin_extraction(store, recipe, needed, device, like)
        with closing(buffer), closing(features_of(featurizer, videos, missing)) as results:
            for video_id, result in results:
                if isinstance(result, VideoError):
                    _fail(report, video_id, result)
                    continue
                video, streams = result
                span = video.start, video.start + video.duration
                entry = partial(Entry, normal_id(video_id), sources[video_id], span)
                times = {name: video.start + recipe.of_stream(name).instants(video) for name in streams}
                buffer.add({name: entry(times[name], features) for name, features in streams.items()})
                report.extracted.append(video_id)
    report.fingerprints = {key: each.fingerprint for key, each in sources.items() if key not in report.failed}
    return report


def begin_extraction(
    store: Store, recipe: Recipe, streams: Sequence[str], device: str, like: Store
) -> tuple[Featurizer, ShardBuffer]:
    """Load the extractors, which must have the weights and the precision of the streams in `like`."""
    held = {name: like.precision(name) or "" for name in streams}
    if device == "auto" and any("int8" in precision for precision in held.values()):
        device = "cpu"
    featurizer = Featurizer(recipe, pick_device(device), [it for it in streams if held[it] == "float32"])
    featurizer.load(streams)  # first, since weights that are still to be downloaded have no digest
    buffer = ShardBuffer(store, recipe, weights_digests(recipe, streams), featurizer.precisions())
    for name in streams:
        buffer.require_alike(like, name)
    return featurizer, buffer


def describe_videos(
    store: Store, reader: StoreReader, videos: Mapping[str, ClipSource]
) -> tuple[dict[str, Source], dict[str, VideoError]]:
    """Each video's source, and the error of each that has none."""
    for entries in reader.entries.values():
        store.fingerprinter.remember(each.source for locations in entries.values() for each in locations)
    sources, errors = {}, {}
    for video_id, clip in track(videos.items(), "Checking files"):
        try:
            video_id.encode()
            sources[video_id] = store.fingerprinter.describe(clip)
        except UnicodeEncodeError:
            reason = "its name is not UTF-8, so it cannot be an id. Rename it."
            errors[video_id] = VideoError(file_of(clip), reason)
        except VideoError as error:
            errors[video_id] = error
    return sources, errors


def _missing_streams(reader: StoreReader, sources: Mapping[str, Source]) -> dict[str, list[str]]:
    """By id, the streams that have no entry for the video's present content."""
    missing = defaultdict(list)
    for video_id, source in sources.items():
        for name in reader.entries:
            if reader.find(name, video_id, source.fingerprint) is None:
                missing[video_id].append(name)
    return dict(missing)


def _renew_restored(store: Store, recipe: Recipe, reader: StoreReader, sources: Mapping[str, Source]) -> None:
    """When a file returns to an earlier content, copy that content's entry, so that it is the newest again.

    A newer entry from another path belongs to another data set, and stays the newest.
    """
    for name, index in reader.indexes.items():
        restored = [
            (video_id, source, earlier)
            for video_id, source in sources.items()
            if (earlier := reader.find(name, video_id, source.fingerprint))
            and (newest := index[normal_id(video_id)]) is not earlier
            and newest.source.path == source.path
        ]
        if not restored:
            continue
        try:
            store.require_writable([name])
        except LfanError:
            ids = some_of([video_id for video_id, _, _ in restored])
            log.warning("%s is read-only, so its newest entries of %s stay out of date.", store.path, ids)
            return
        with closing(ShardBuffer(store, recipe, weights={}, precisions={})) as buffer:
            for video_id, source, earlier in restored:
                buffer.add({name: replace(earlier.entry(video_id), source=source)})


def _warn_of_other_weights(store: Store, recipe: Recipe, streams: Sequence[str]) -> None:
    """These streams gain nothing, so they stay consistent, and right for a model that was trained on them."""
    for name, digest in weights_digests(recipe, filter(store.weights, streams)).items():
        if digest != store.weights(name):
            log.warning(
                "%s was extracted with other weights than its recipe names now. To use the new weights, "
                "use another store or delete that folder.",
                store.path / name,
            )


def _fail(report: ExtractionReport, video_id: str, error: VideoError) -> None:
    log.error("Skipped %s", error)
    report.failed[video_id] = str(error)
