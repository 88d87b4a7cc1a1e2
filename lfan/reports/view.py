"""One clip's frames and attention, as the plain values that assets/viewer.js draws."""

import math
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from os.path import commonprefix
from typing import Any

import numpy as np
from torch import Tensor

from lfan.inference.attention import Attention, trace
from lfan.kinds.corpus import RETRIEVED
from lfan.kinds.network import Network
from lfan.reports import data_url
from lfan.structures import Features
from lfan.video.reader import Video

MOST_FRAMES = 16  # beyond this, a picture stands for several frames in a row


def clip_view(
    model: Network,
    features: Mapping[str, Features],
    tokens: Sequence[int],
    video: Video | None,
    video_id: str | None = None,
) -> dict[str, Any]:
    """`tokens` are those of the caption shown. Without a `video`, there are weights but no pictures."""
    attention = trace(model, features, tokens, video_id)
    count = attention.frames
    size = math.ceil(count / MOST_FRAMES)
    starts = list(range(0, count, size))
    shown = [(start + min(start + size, count) - 1) // 2 for start in starts]

    frames: list[dict[str, Any]] = [{"label": f"frame {index + 1}"} for index in shown]
    if video:
        frames = [
            {"label": f"{time:.1f} s", "picture": data_url(picture)}
            for picture, times in video.frames_at(video.instants(count)[shown])
            for time in times
        ]
    for frame, index in zip(frames, shown, strict=True):
        if tracks := attention.tracks:
            boxes = zip(_plain(tracks.boxes[0, index]), tracks.mask[0, index], strict=True)
            frame["tracks"] = [box if found else None for box, found in boxes]
        if attention.moving_regions is not None:
            frame["regions"] = _plain(attention.moving_regions[index])
    return {
        "words": _pieces(model, tokens) if model.config.decoder else [],
        "frames": frames,
        "onFrames": {
            name: np.add.reduceat(weights.cpu().double().numpy(), starts, axis=1).round(3).tolist()
            for name, weights in attention.on_frames.items()
        },
        "onOthers": {name: _plain(weights) for name, weights in attention.on_others.items()},
        "onTracks": None if attention.on_tracks is None else _plain(attention.on_tracks),
        "entryNames": {RETRIEVED: attention.retrieved},
        "notes": _notes(model, attention, size),
    }


def _pieces(model: Network, tokens: Sequence[int]) -> list[str]:
    """What each token adds to the caption, with any space before it. Part of a character adds nothing."""
    texts = [model.vocabulary.decode(tokens[:count]) for count in range(len(tokens) + 1)]
    agreed = [len(commonprefix([text, texts[-1]])) for text in texts[1:]]  # noqa: RUF071
    return [texts[-1][start:end] for start, end in pairwise(accumulate(agreed, max, initial=0))]


def _notes(model: Network, attention: Attention, frames_a_picture: int) -> list[str]:
    notes = []
    if not model.config.decoder:
        notes.append("This model has no decoder, and so no attention.")
        notes += [f"The nearest entries are {', '.join(attention.retrieved)}."] * bool(attention.retrieved)
    elif not model.attends_to_frames:
        notes.append("This model pools the frames into one vector, so no word looks at any one frame.")
    elif not attention.on_frames:
        notes.append("This decoder reads summaries of the frames, so it gives no weight to any one frame.")
    elif frames_a_picture > 1:
        notes.append(f"Each picture stands for {frames_a_picture} frames, and has the sum of their weights.")
    return notes


def _plain(values: Tensor) -> list[Any]:
    return values.cpu().double().round(decimals=3).tolist()
