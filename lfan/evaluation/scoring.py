"""From a network and a manifest's clips to captions, and from captions to scores."""

from collections import ChainMap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from lfan.config.schema import PartConfig, chosen_from
from lfan.data.clips import Clip
from lfan.data.manifest import Manifest
from lfan.decoding.config import SearchConfig
from lfan.features.store.features import FeatureReader
from lfan.kinds import Network
from lfan.metrics import SCORERS
from lfan.metrics.scorer import Scores
from lfan.metrics.scoring import scorer_for
from lfan.runtime import processes
from lfan.runtime.errors import if_out_of_memory
from lfan.runtime.memory import reusing_memory
from lfan.runtime.progress import track

Captions = dict[str, str]  # by id
ScoringSection = Annotated[PartConfig, chosen_from(SCORERS, "coco"), Field(default={}, validate_default=True)]


@dataclass(frozen=True)
class Evaluation:
    """`scores` also counts any `skipped_videos`, and any `leaked_videos`, which were trained on."""

    captions: Captions
    scores: Scores


def scored(
    captions: Mapping[str, str], manifest: Manifest, split: str, scoring: PartConfig, meteor: bool
) -> Evaluation:
    """`captions` may be of other splits too."""
    clips = manifest.splits[split]
    captions = {clip.video_id: captions[clip.video_id] for clip in clips}
    scores = processes.on_main(
        lambda: scorer_for(scoring, clips, captions).all_scores(captions, with_meteor=meteor)
    )
    return Evaluation(captions, scores | manifest.caveats(split))


def predict(
    network: Network,
    clips: Sequence[Clip],
    reader: FeatureReader,
    search: SearchConfig,
    batch_size: int,
    by_id: bool = True,
) -> Captions:
    """Each process captions its share of the clips, and all get the whole.

    `by_id` keeps a clip from looking up the entry of its name.
    """
    own, captions = processes.own_share(clips), Captions()
    with reusing_memory(network.device.type), if_out_of_memory("Lower training.evaluation_batch."):
        for first in track(range(0, len(own), batch_size), "Captioning"):
            batch = own[first : first + batch_size]
            ids = [clip.video_id for clip in batch]
            ranked = network.rank([reader.read(clip.store_id) for clip in batch], search, ids * by_id)
            captions |= {video_id: best.text for video_id, (best, *_) in zip(ids, ranked, strict=True)}
    everyones = ChainMap(*processes.gather(captions))
    return {clip.video_id: everyones[clip.video_id] for clip in clips}
