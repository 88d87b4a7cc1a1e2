"""A data set before its extraction: a few clips' features stand in for all that the store lacks."""

import logging
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import fmean

from lfan.data.clips import Clip
from lfan.data.manifest import Dataset
from lfan.data.plan import DataPlan
from lfan.data.sampling import spread
from lfan.data.supply import StoreSupply, Supplied
from lfan.features.pipeline import begin_extraction, open_reader
from lfan.features.reading import features_of
from lfan.features.store.features import FeatureReader
from lfan.runtime.errors import LfanError
from lfan.structures import Features
from lfan.training.dry_run.estimate import MOST_REPETITIONS, Stopwatch
from lfan.video.reader import VideoError

UNTIMED_SAMPLES = 3

Streams = Mapping[str, Features]

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class StandIns:
    held: FeatureReader
    lent: Mapping[str, Streams]

    def read(self, video_id: str) -> Streams:
        return self.lent.get(video_id) or self.held.read(video_id)


class Sampler:
    """Extracts into memory. Experiments may share a store, so each clip's stream is counted only once."""

    def __init__(self) -> None:
        self.counted: set[tuple[Path, str, str]] = set()

    def dataset(self, plan: DataPlan, device: str, watch: Stopwatch, folder: Path) -> Dataset:
        """`folder` is where the real run would keep the store."""
        supply, clips = plan.supply, _clips(plan)
        if not isinstance(supply, StoreSupply):
            return plan.extract(device)
        store, recipe, pending = supply.store, supply.recipe, list(supply.pending(clips))
        missing: dict[str, list[str]] = {}
        for video in pending:
            for name in recipe.streams:
                is_held = supply.held.find(name, video, supply.fingerprints.get(video, ""))
                if not is_held and (store.path, video, name) not in self.counted:
                    self.counted.add((store.path, video, name))
                    missing.setdefault(video, []).append(name)

        samples: dict[str, dict[str, Features]] = {}
        if missing:
            store.require_writable(recipe.streams)
            chosen = {video: missing[video] for video in spread(list(missing), MOST_REPETITIONS)}
            with closing(_extracting(plan, supply, chosen, device, samples)) as results:
                watch.time("extraction", len(missing), lambda: next(results, None))
            watch.estimate.clips = len({(path, video) for path, video, _ in self.counted})
            watch.estimate.disk[folder] += round(len(missing) * mean_bytes(list(samples.values())))
        lacking = {
            video: names
            for video in samples or spread(pending, UNTIMED_SAMPLES)
            if (names := [name for name in recipe.streams if name not in samples.get(video, ())])
        }
        if lacking:
            list(_extracting(plan, supply, lacking, device, samples))

        reader = StandIns(
            open_reader(store, recipe, supply.fingerprints), dict(zip(pending, cycle(samples.values())))
        )
        weights = {name: digest for name in recipe.streams if (digest := store.weights(name))}
        return plan.dataset(Supplied(reader, supply.fingerprints, weights, precisions={}))


def mean_bytes(videos: Sequence[Streams]) -> float:
    return fmean(
        sum(it.nbytes for each in video.values() for it in each.arrays().values()) for video in videos
    )


def _extracting(
    plan: DataPlan,
    supply: StoreSupply,
    wanted: Mapping[str, list[str]],
    device: str,
    samples: dict[str, dict[str, Features]],
) -> Generator[None, None, None]:
    """Adds one video to `samples` at each step. One that can't be read has the effect that it would have."""
    streams = list(dict.fromkeys(name for names in wanted.values() for name in names))
    featurizer, _ = begin_extraction(supply.store, supply.recipe, streams, device, like=supply.store)
    sources = supply.sources(_clips(plan))
    with closing(features_of(featurizer, sources, wanted)) as results:
        for video, result in results:
            if isinstance(result, VideoError):
                log.error("Skipped %s", result)
                plan.keep({clip.store_id for clip in _clips(plan)} - {video})
            else:
                samples.setdefault(video, {}).update(result[1])
                yield
    if not samples:
        raise LfanError(f"None of the {len(wanted)} videos that were tried can be read. Replace their files.")


def _clips(plan: DataPlan) -> list[Clip]:
    return [clip for clips in plan.splits.values() for clip in clips]
