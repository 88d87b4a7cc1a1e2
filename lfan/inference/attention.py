"""Where a model looks as it writes a given caption.

The caption is read back token by token, so the weights are its own, whichever search found it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from lfan.data.batches import stack_videos, to_device
from lfan.kinds.network import Network
from lfan.structures import Encoded, Features, Streams, Tracks


@dataclass
class Attention:
    """Row l of any weights is the step that wrote token l. Boxes are (x1, y1, x2, y2) of the frame's size."""

    on_frames: dict[str, Tensor] = field(default_factory=dict)  # [L, T], by what was attended to
    on_others: dict[str, Tensor] = field(default_factory=dict)  # [L, K]: entries that aren't frames
    on_tracks: Tensor | None = None  # [L, N]
    tracks: Tracks | None = None  # of a batch of one
    moving_regions: Tensor | None = None  # DyReg's, [T, M, 4]. They are the same for every token.
    retrieved: list[str] = field(default_factory=list)  # ids in the caption corpus, nearest first


@torch.no_grad()
def trace(
    network: Network,
    video: Mapping[str, Features],
    tokens: Sequence[int],
    video_id: str | None = None,
) -> Attention:
    """`tokens` lack the end token. A video with an id never retrieves its own captions."""
    streams, ids = to_device(stack_videos([video]), network.device), [video_id] if video_id else []
    entries = list(network.eval().corpus.entries)
    attention = Attention(retrieved=[entries[number] for number in network.nearest_entries(streams, ids)[0]])
    if not network.attends_to_frames:
        return attention

    encoded = network.encode(streams, ids)
    attention.moving_regions = None if encoded.moving_regions is None else encoded.moving_regions[0]
    attention.tracks, count = encoded.tracks, encoded.frames.mask.shape[1]
    state, steps = network.decoder.start(encoded, hypotheses=1), []
    for previous in [network.vocabulary.special_ids.start, *tokens[:-1]]:
        _, state, weights = network.decoder.step(state, torch.tensor([[previous]], device=network.device))
        steps.append(weights)

    probe = network.encode(_one_frame_and_padding(streams), ids)
    for source in steps[0]:
        rows, name = torch.stack([step[source][0, 0] for step in steps]), source.removeprefix("memory.")
        if source == "tracks":
            attention.on_tracks = rows
        elif source == "frames":
            attention.on_frames["tracks"] = rows
        elif name in probe.memories and _ends_with_frames(probe, name):
            attention.on_frames[name] = rows[:, -count:]
            if rows.shape[1] > count:  # as LFAN's latent nodes come before its frames
                attention.on_others[name] = rows[:, :-count]
        else:
            attention.on_others[name] = rows
    return attention


def _one_frame_and_padding(streams: Streams) -> Streams:
    padded = {name: stream.map(lambda part: part[:, :2].clone()) for name, stream in streams.items()}
    for stream in padded.values():
        stream.mask[:, 1:] = False
    return padded


def _ends_with_frames(probe: Encoded, name: str) -> bool:
    """By where the probe's padding shows in a memory. Length can't tell: 4 frames may make 4 latent nodes."""
    mask = probe.memories[name].mask
    return mask is probe.frames.mask or mask[0, -2:].tolist() == [True, False]
