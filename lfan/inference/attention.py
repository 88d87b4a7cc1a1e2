"""Where a model looks as it writes a given caption.

The caption is read back token by token, so the weights are its own, whichever search found it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from lfan.data.batches import stack_videos, to_device
from lfan.decoding.captioner import DecodingCaptioner, FeatureCaptioner
from lfan.retrieval.captioner import index_of
from lfan.structures import Encoded, Features


class TrackWeights(NamedTuple):
    weights: Tensor  # [L, N]
    boxes: Tensor  # [T, N, 4]
    mask: Tensor  # [T, N]


@dataclass
class Attention:
    """Row l of any weights is the step that wrote token l. Boxes are (x1, y1, x2, y2) of the frame's size."""

    on_frames: dict[str, Tensor] = field(default_factory=dict)  # [L, T], by what was attended to
    on_others: dict[str, Tensor] = field(default_factory=dict)  # [L, K]: memories that aren't frames
    tracks: TrackWeights | None = None
    moving_regions: Tensor | None = None  # DyReg's, [T, M, 4]. They are the same for every token.
    retrieved: list[str] = field(default_factory=list)  # ids in the caption corpus, nearest first


@torch.no_grad()
def trace(
    captioner: FeatureCaptioner,
    video: Mapping[str, Features],
    tokens: Sequence[int],
    video_id: str | None = None,
) -> Attention:
    """`tokens` lack the end token. A video with an id never retrieves its own captions."""
    streams, ids = to_device(stack_videos([video]), captioner.device), [video_id] if video_id else []
    attention = Attention()
    if (index := index_of(captioner)) and index.config.neighbours:
        _, nearest = index.nearest(index(streams, ids))
        attention.retrieved = [index.entry_ids[entry] for entry in nearest[0].tolist()]
    # Behind a bridge, the decoder's weights are on nothing that is in the video.
    if not isinstance(captioner, DecodingCaptioner) or not captioner.network.sees_frames:
        return attention

    network = captioner.network.eval()
    encoded = network.encode(streams, ids)
    attention.moving_regions = None if encoded.moving_regions is None else encoded.moving_regions[0]
    state, steps = network.decoder.start(encoded, hypotheses=1), []
    for previous in [captioner.tokenizer.special_ids.start, *tokens[:-1]]:
        _, state, weights = network.decoder.step(state, torch.tensor([[previous]], device=captioner.device))
        steps.append(weights)

    for source in steps[0]:
        rows, name = torch.stack([step[source][0, 0] for step in steps]), source.removeprefix("memory.")
        if source == "tracks" and encoded.tracks:
            attention.tracks = TrackWeights(rows, encoded.tracks.boxes[0], encoded.tracks.mask[0])
        elif source == "frames":
            attention.on_frames["tracks"] = rows
        elif _is_frames(encoded, name):
            attention.on_frames[name] = rows
        else:
            attention.on_others[name] = rows
    return attention


def _is_frames(encoded: Encoded, memory: str) -> bool:
    """By the mask that it shares with them. Its length can't tell: 4 frames may make 4 latent nodes."""
    return memory in encoded.memories and encoded.memories[memory].mask is encoded.frames.mask
