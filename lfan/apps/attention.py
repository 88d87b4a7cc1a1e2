"""Where a model looks as it writes a given caption.

The caption is read back token by token, so the weights are its own, whichever search found it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import torch
from torch import Tensor

from lfan.data.batches import stack_videos, to_device
from lfan.inference.saved_model import SavedModel
from lfan.models.captioning import CaptioningModel
from lfan.models.encoders.lfan.dyreg import DyReg
from lfan.structures import Encoded, Features, Streams
from lfan.text.vocabulary import START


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
    model: SavedModel, video: Mapping[str, Features], tokens: Sequence[int], video_id: str | None = None
) -> Attention:
    """`tokens` are the caption's, without END. A video with an id never retrieves its own captions."""
    network, attention = model.network.eval(), Attention()
    streams = to_device(stack_videos([video]), model.device)
    own = torch.tensor(model.entry_numbers([video_id]) if video_id else [-1], device=model.device)
    if (retrieval := network.retrieval) and retrieval.config.neighbours:
        names, (_, nearest) = list(model.entries), retrieval.nearest(retrieval.query(streams, own), own)
        attention.retrieved = [names[entry] for entry in nearest[0].tolist()]
    if not network.decoder:
        return attention

    encoded, attention.moving_regions = _encode(network, streams, own)
    state, steps = network.decoder.start(encoded, hypotheses=1), []
    for previous in [START, *tokens[:-1]]:
        _, state, weights = network.decoder.step(state, torch.tensor([[previous]], device=model.device))
        steps.append(weights)

    for source in steps[0]:
        rows, name = torch.stack([step[source][0, 0] for step in steps]), source.removeprefix("memory.")
        if source == "tracks" and encoded.tracks:
            attention.tracks = TrackWeights(rows, encoded.tracks.boxes[0], encoded.tracks.mask[0])
        elif source == "frames":
            attention.on_frames["tracks"] = rows
        elif _is_frames(encoded, name) and not model.description.model.bridged:
            attention.on_frames[name] = rows
        else:
            attention.on_others[name] = rows
    return attention


def _is_frames(encoded: Encoded, memory: str) -> bool:
    """By the mask that it shares with them. Its length can't tell: 4 frames may make 4 latent nodes."""
    return memory in encoded.memories and encoded.memories[memory].mask is encoded.frames.mask


def _encode(network: CaptioningModel, streams: Streams, own: Tensor) -> tuple[Encoded, Tensor | None]:
    """Also gives how far each of DyReg's regions reaches, if the encoder has any."""
    graph = next((module for module in network.modules() if isinstance(module, DyReg)), None)
    if not graph:
        return network.encode(streams, own), None
    located: list[Tensor] = []
    with graph.locate.register_forward_hook(lambda _module, _inputs, output: located.extend(output)):
        encoded = network.encode(streams, own)
    centres, half_widths = located
    return encoded, torch.cat([centres - half_widths, centres + half_widths], dim=-1)[0]
