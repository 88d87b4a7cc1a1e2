"""Finding the video files and the features of a run's clips, for their pictures."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from lfan.config.paths import data_path
from lfan.data.clips import Clip
from lfan.data.config import open_features
from lfan.data.ids import read_id_map
from lfan.data.joined import JoinedReader
from lfan.data.manifest import Dataset
from lfan.data.supply import FileSupply
from lfan.features.featurizer import Featurizer
from lfan.features.pipeline import open_reader
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.reports.scored import ScoredRun
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import some_of
from lfan.runtime.progress import track
from lfan.structures import Features
from lfan.video.excerpts import ClipSource, open_clip

Footage = dict[str, ClipSource | None]  # by id; None where the file is other footage now

log = logging.getLogger(__name__)


def find_footage(scored: ScoredRun, clips: Sequence[Clip], videos: Path | None) -> Footage:
    """Each clip's file in `videos` or among the run's own."""
    data, supply, footage = scored.setup.data, FileSupply(videos or scored.videos), {}
    id_map = data.id_map and read_id_map(data_path(scored.root, data.id_map, "data.id_map"), data.encoding)
    known = {clip.video_id: scored.manifest.fingerprints.get(clip.store_id) for clip in clips}
    # A file may be named as the annotations name the clip, or as its features are. The latter wins.
    for named in ([replace(clip, file_stem=clip.file_id) for clip in clips], clips):
        sources = supply.sources(found := supply.match(named, id_map or {}))
        for clip in found:
            # Ready-made features don't tell what they were made from.
            is_same = data.features or supply.fingerprints.get(clip.store_id) == known[clip.video_id]
            footage[clip.video_id] = sources[clip.store_id] if is_same else None

    if changed := [name for name, source in footage.items() if not source]:
        log.warning(
            "These videos have changed since they were scored, and get no pictures: %s.", some_of(changed)
        )
    if (missing := [clip.video_id for clip in clips if clip.video_id not in footage]) and videos:
        log.warning(
            "%s has no video of %s. Those there are %s; if ids are spelt differently, set data.id_map.",
            *(videos, some_of(missing, 3), some_of(supply.files, 3)),
        )
    elif missing:
        log.info("Clips without a video file have no pictures. --videos names a folder of them.")
    return footage


def find_features(
    scored: ScoredRun, recipe: Recipe | None, clips: Sequence[Clip], footage: Footage
) -> Iterator[tuple[str, Mapping[str, Features]]]:
    """By id, those that each clip was scored on: from the store, or else extracted from its footage."""
    data, manifest = scored.setup.data, scored.manifest
    if isinstance(manifest, Dataset):
        reader = manifest.reader
    else:
        if recipe and not data.features:
            store = Store(Path(data.store or scored.run.path / "features"))
            reader = open_reader(store, recipe, manifest.fingerprints)
        else:
            reader = open_features(data, scored.root)
        reader = JoinedReader(reader, clips) if data.joined else reader
    featurizer = Featurizer(recipe, pick_device(scored.setup.device)) if recipe else None
    for clip in track(clips, "Pictures"):
        try:
            yield clip.video_id, reader.read(clip.store_id)
        except KeyError:
            if featurizer and (source := footage.get(clip.video_id)):
                yield clip.video_id, featurizer(open_clip(source), featurizer.recipe.streams)
            else:
                log.warning("The features of %r are gone. If they have moved, set data.store.", clip.video_id)
