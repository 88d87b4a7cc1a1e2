"""MediaPipe's hand landmarks, in a form that carries over from one signer to another."""

from collections.abc import Mapping
from dataclasses import replace

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from lfan.config.schema import Config
from lfan.runtime.errors import LfanError
from lfan.structures import StreamName, Streams, StreamShape

HANDS, POINTS, MISSING = 2, 21, -1
WIDTH = HANDS * POINTS * 3
WRIST_GAIN = 4.0  # a wrist's travel, in frame widths, is small beside the unit size of a hand's shape


class HandsConfig(Config):
    stream: StreamName = "hands"
    jitter: NonNegativeFloat = 0.0  # in training, the deviation of a random affine map for each video


class HandShapes(nn.Module):
    """Separates where a hand is from its shape, which is otherwise a faint ripple on its position."""

    def __init__(self, config: HandsConfig, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        self.stream, self.jitter = config.stream, config.jitter
        if streams.get(self.stream) != StreamShape(WIDTH, "frames"):
            raise LfanError(
                f"model.inputs.hands.stream is {self.stream!r}, which must hold {WIDTH} values a frame: "
                f"{HANDS} hands of {POINTS} points. The streams are {dict(streams)}."
            )

    def forward(self, streams: Streams, jitter: bool) -> Streams:
        landmarks = streams[self.stream]
        return {**streams, self.stream: replace(landmarks, values=self._described(landmarks.values, jitter))}

    def _described(self, values: Tensor, jitter: bool) -> Tensor:
        """[B, T, 126] of (x, y, z) points, with -1 for a missing hand, to [B, T, 126].

        For each hand: the wrist's x and y, a one, and the other points from the wrist, at unit size.
        A missing hand is all zeros.
        """
        points = values.unflatten(-1, (HANDS, POINTS, 3))
        # MediaPipe lists hands in no fixed order. Here the one further left comes first.
        first, second = points[..., 0, 0].where(points[..., 0, 0] != MISSING, torch.inf).unbind(dim=-1)
        points = torch.where((second < first)[..., None, None, None], points.flip(2), points)
        found = (points != MISSING).flatten(-2).any(dim=-1)[..., None, None]
        points = points - 0.5
        if jitter and self.jitter:
            points = self._jittered(points)
        wrist = points[..., :1, :]
        shape = points[..., 1:, :] - wrist
        size = shape.norm(dim=(-2, -1), keepdim=True) / (POINTS - 1) ** 0.5
        place = nn.functional.pad(WRIST_GAIN * wrist[..., :2], (0, 1), value=1)
        return (torch.cat([place, shape / size.clamp(min=1e-4)], dim=-2) * found).flatten(-3)

    def _jittered(self, points: Tensor) -> Tensor:
        """As another camera would see them."""
        noise = self.jitter * torch.randn(len(points), 4, 3, device=points.device)
        linear, shift = torch.eye(3, device=points.device) + noise[:, :3], noise[:, 3:] / 3
        return (points.flatten(1, 3) @ linear + shift).view_as(points)
