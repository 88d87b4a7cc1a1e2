"""The density of stored features, or of a run's encoded frames."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import get_args

import numpy as np
import torch

from lfan.checkpoint.model_folder import WEIGHTS, Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.data.batches import stack_videos, to_device
from lfan.data.clips import Clip, group_by_video
from lfan.data.formats.records import read_records, split_name
from lfan.data.matching import match_files
from lfan.evaluation.opening import Setup, open_dataset
from lfan.features.store.folder import Store, StoreReader
from lfan.features.store.layouts import find_files
from lfan.features.store.per_video import PerVideoReader
from lfan.io.owned import OwnedFile
from lfan.io.tensors import blaming
from lfan.metrics.rank import effective_rank
from lfan.runtime.errors import LfanError, some_of
from lfan.sign.instances import Frames, Method, collect, read_spans, usual_method
from lfan.sign.picture import draw_density
from lfan.sign.ratio import ratios_and_accuracy
from lfan.training.objectives.gloss_ctc import GlossHead

HELD_OUT = ("validation", "test")
PICTURE_FORMATS = (".png", ".svg", ".pdf")


@dataclass(frozen=True)
class Density:
    """Ratios are in percent; lower is better. `sdr` is the plain mean of `per_gloss`."""

    sdr: float
    per_gloss: dict[str, float]
    instances: int
    method: str
    # Collapsed features can have a low ratio too. These two tell them from good ones.
    effective_rank: float
    gloss_accuracy: float  # of the nearest neighbour, in percent


def density(
    source: str | Path,
    *,
    labels: str | Path | None = None,
    spans: str | Path | None = None,
    splits: Sequence[str] = (),
    stream: str | None = None,
    instances: Method | None = None,
    picture: str | Path | None = None,
    encoding: str = "utf-8",
) -> Density:
    """The Sign Density Ratio of a store, another program's features, or a run's encoded frames.

    A run brings its own annotations, and is measured on its held-out splits unless `splits` are named.
    Stored features need `labels` or `spans`. An instance is a clip's mean (`labels`), the middle frame
    of a span (`spans`), or the likeliest frame of a forced alignment (`ctc`).
    """
    if instances not in (None, *get_args(Method)):
        raise LfanError(f"Unknown instances {instances!r}. Choose from: {', '.join(get_args(Method))}.")
    if picture:
        if Path(picture).suffix.lower() not in PICTURE_FORMATS:
            raise LfanError(f"{picture} must end in one of: {' '.join(PICTURE_FORMATS)}")
        OwnedFile(Path(picture)).require_free()
    path, splits = Path(source), [split_name(split, "--split") for split in splits]
    spans_of = read_spans(Path(spans), encoding) if spans else {}
    gloss_ids: dict[str, int] = {}
    if Run(path).exists():
        if labels or stream:
            raise LfanError(
                "A run has its own labels and encodes all its streams. Leave out --labels and --stream."
            )
        clips, frames_of, gloss_ids = _encoded(Run(path), splits or HELD_OUT)
    else:
        spanned = [Clip(video_id, video_id) for video_id in spans_of]
        clips = group_by_video(read_records(Path(labels), encoding)) if labels else spanned
        if not (clips := [clip for clip in clips if not splits or clip.split in splits]):
            raise LfanError("No clip is labelled. Give --labels (which holds the splits) or --spans.")
        frames_of = _stored(path, stream, clips)
    if spans:
        clips = [replace(clip, spans=spans_of.get(clip.video_id, [])) for clip in clips]

    method = instances or usual_method(clips)
    vectors, glosses = collect(clips, frames_of, method, gloss_ids)
    ratios, accuracy = ratios_and_accuracy(vectors, glosses)
    if picture:
        draw_density(Path(picture), vectors, glosses, ratios)
    rank = effective_rank(torch.from_numpy(vectors))
    return Density(fmean(ratios.values()), ratios, len(glosses), method, rank, accuracy)


def _stored(path: Path, stream: str | None, clips: Sequence[Clip]) -> Callable[[Clip], Frames]:
    reader: PerVideoReader | StoreReader
    if find_files(path):
        reader = PerVideoReader({"only": path})
    else:
        if not (streams := Store(path).streams()):
            raise LfanError(f"{path} is not a run, a store or a file of features. Check the path.")
        chosen = [stream] if stream else streams
        if len(chosen) > 1 or chosen[0] not in streams:
            raise LfanError(f"Choose a --stream of {path}: {', '.join(streams)}.")
        reader = StoreReader(Store(path), chosen)
    found, missing = match_files(clips, reader.fingerprints(), {})
    stems = {clip.video_id: clip.store_id for clip in found}
    if missing:
        raise LfanError(
            f"{path} has no features for {some_of(missing)}. Extract them, or remove their labels."
        )

    def frames_of(clip: Clip) -> Frames:
        (features,) = reader.read(stems[clip.video_id]).values()
        if features.kind != "frames":
            raise LfanError(
                f"The density needs one vector a frame, and that stream has {features.kind}. Choose another."
            )
        return Frames(features.values.astype(np.float32))

    return frames_of


def _encoded(run: Run, splits: Sequence[str]) -> tuple[list[Clip], Callable[[Clip], Frames], dict[str, int]]:
    saved, dataset = Checkpoint.read(run.path), open_dataset(run, Setup.of_run(run).data, splits)
    if not saved.description.model.decoder:
        raise LfanError(f"{run.path} has no trained encoder. Name a run with a decoder, or its store.")
    network, glosses, head = saved.network("auto"), saved.description.glosses, None
    if weights := saved.weights_below(GlossHead.SAVED_AS):
        head = GlossHead(network.encoder.widths.frames, len(glosses)).to(network.device)
        with blaming(saved.folder / WEIGHTS):
            head.load_state_dict(weights)

    @torch.no_grad()
    def frames_of(clip: Clip) -> Frames:
        streams = to_device(stack_videos([dataset.reader.read(clip.store_id)]), network.device)
        frames = network.encode(streams).frames
        return Frames(frames.values[0].cpu().numpy(), head(frames)[0].cpu().numpy() if head else None)

    clips = [clip for clips in dataset.splits.values() for clip in clips]
    return clips, frames_of, {gloss: number for number, gloss in enumerate(glosses, start=1)}
