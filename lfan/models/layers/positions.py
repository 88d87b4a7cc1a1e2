"""The sinusoidal position code."""

import torch
from torch import Tensor


def sinusoidal_positions(frames: Tensor) -> Tensor:
    """The position code [T, d] for `frames` [B, T, d]: sines on even channels, cosines on odd ones."""
    _, length, width = frames.shape
    channels = torch.arange(width, device=frames.device)
    angles = torch.arange(length, device=frames.device)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return torch.where(channels % 2 == 0, angles.sin(), angles.cos())
