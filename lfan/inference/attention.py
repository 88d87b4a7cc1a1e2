"""Where a model looks as it writes a given caption.

The caption is read back token by token, so the weights are its own, whichever search found it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from lfan.data.batches import stack_videos, to_device
from lfan.kinds.network import Network
from lfan.structures import Features, Tracks


@dataclass
class Attention:
    """Row l of any weights is the step that wrote token l. Boxes are (x1, y1, x2, y2) of the frame's size."""

    frames: int  # T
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
    retrieved = [entries[number] for number in network.nearest_entries(streams, ids)[0]]
    attention = Attention(max(len(features.values) for features in video.values()), retrieved=retrieved)
    if not network.attends_to_frames:
        return attention

    encoded = network.encode(streams, ids)
    attention.moving_regions = None if encoded.moving_regions is None else encoded.moving_regions[0]
    attention.tracks = encoded.tracks
    attention.frames = count = encoded.frames.mask.shape[1]
    state, steps = network.decoder.start(encoded, hypotheses=1), []
    for previous in [network.vocabulary.special_ids.start, *tokens[:-1]]:
        _, state, weights = network.decoder.step(state, torch.tensor([[previous]], device=network.device))
        steps.append(weights)

    for source in steps[0]:
        rows, name = torch.stack([step[source][0, 0] for step in steps]), source.removeprefix("memory.")
        memory = encoded.memories.get(name)
        if source == "tracks":
            attention.on_tracks = rows
        elif source == "frames":
            attention.on_frames["tracks"] = rows
        elif memory and (memory.ends_with_frames or memory.mask is encoded.frames.mask):
            attention.on_frames[name] = rows[:, -count:]
            if rows.shape[1] > count:  # as LFAN's latent nodes come before its frames
                attention.on_others[name] = rows[:, :-count]
        else:
            attention.on_others[name] = rows
    return attention
