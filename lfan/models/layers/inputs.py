"""What happens to features before any encoder sees them."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal, cast

import torch
from pydantic import NonNegativeFloat, PositiveFloat
from torch import Tensor, nn

from lfan.config.schema import Config, Probability
from lfan.models.layers.hands import HandsConfig, HandShapes
from lfan.structures import Stream, Streams, StreamShape


class InputConfig(Config):
    # Both centre each channel by the training split. `scale` gives the stream unit variance, and keeps the
    # distances that its extractor learnt; `whiten` gives every direction unit variance.
    normalize: Literal["scale", "whiten"] | None = None
    # Whitening raises smaller variances to this share of the mean one, so that it does not amplify noise.
    whitening_floor: PositiveFloat = 1e-4
    noise: NonNegativeFloat = 0.0  # in training, the deviation of a random offset to each video's features
    stream_dropout: Probability = 0.0  # in training, the chance that a video has one of its streams zeroed
    hands: HandsConfig | None = None  # a stream holds hand landmarks


class InputTransform(nn.Module):
    def __init__(self, config: InputConfig, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        self.noise, self.stream_dropout = config.noise, config.stream_dropout
        self.hands = HandShapes(config.hands, streams) if config.hands else None
        self.names = sorted(streams) if config.normalize else []
        self.scalers = nn.ModuleList(_Scaler(streams[name].width, config) for name in self.names)

    def fit(self, videos: Iterable[Streams]) -> None:
        """Measure each stream's mean and covariance. `videos` is left unread if nothing is normalized."""
        moments: dict[str, Tensor] = {}
        for streams in videos if self.names else ():
            streams = self.hands(streams, jitter=False) if self.hands else streams
            for name in self.names:
                # With a column of ones, one product holds the count, the sums and the second moments.
                rows = nn.functional.pad(streams[name].values[streams[name].mask].double(), (0, 1), value=1)
                moments[name] = rows.T @ rows + moments.get(name, 0)
        for name, scaler in zip(self.names, self.scalers, strict=True):
            means = moments[name] / moments[name][-1, -1].clamp(min=1)
            mean = means[-1, :-1]
            cast(_Scaler, scaler).fit(mean, means[:-1, :-1] - mean.outer(mean))

    def forward(self, streams: Streams) -> dict[str, Stream]:
        streams = self.hands(streams, jitter=self.training) if self.hands else streams
        values = {name: stream.values for name, stream in streams.items()}
        for name, scaler in zip(self.names, self.scalers, strict=True):
            values[name] = scaler(values[name])
        if self.training and self.stream_dropout and len(values) > 1:
            values = _without_one_stream(values, self.stream_dropout)
        if self.training and self.noise:
            for name in sorted(values):
                # One offset for the whole video: pooling would average away noise that varied by frame.
                shape = [len(values[name]), *[1] * (values[name].ndim - 2), values[name].shape[-1]]
                values[name] = values[name] + self.noise * torch.randn(shape, device=values[name].device)
        return {name: replace(stream, values=values[name]) for name, stream in streams.items()}


def _without_one_stream(values: Mapping[str, Tensor], chance: float) -> dict[str, Tensor]:
    """Each stream is [B, ...]. A video never loses more than one."""
    first = next(iter(values.values()))
    dropped = (torch.rand(len(first), device=first.device) / chance * len(values)).floor()
    return {
        name: values[name] * (dropped != number).view(-1, *[1] * (values[name].ndim - 1))
        for number, name in enumerate(sorted(values))
    }


class _Scaler(nn.Module):
    mean: Tensor
    gain: Tensor  # a number, or a matrix [D, D] that whitens

    def __init__(self, width: int, config: InputConfig) -> None:
        super().__init__()
        self.floor, whiten = config.whitening_floor, config.normalize == "whiten"
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("gain", torch.eye(width) if whiten else torch.ones(()))

    def fit(self, mean: Tensor, covariance: Tensor) -> None:
        self.mean.copy_(mean)
        variance = covariance.diagonal().mean().clamp(min=1e-12)
        if self.gain.ndim == 0:
            self.gain.copy_(variance.rsqrt())
            return
        variances, axes = torch.linalg.eigh(covariance)
        self.gain.copy_(axes * variances.clamp(min=self.floor * variance).rsqrt() @ axes.T)

    def forward(self, values: Tensor) -> Tensor:
        return (values - self.mean) @ self.gain if self.gain.ndim else (values - self.mean) * self.gain
