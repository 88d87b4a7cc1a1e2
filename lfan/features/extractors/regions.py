"""Making fixed-size sets of regions from detections or from a feature map."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.features.extractors.base import Regions


def pad_regions(frames: Sequence[tuple[Tensor, Tensor]], count: int, size: Sequence[int]) -> Regions:
    """Stack each frame's features [n, D] and boxes [n, 4], in pixels of an image of `size` (H, W)."""
    values = torch.stack([F.pad(found, (0, 0, 0, count - len(found))) for found, _ in frames])
    boxes = torch.stack([F.pad(found, (0, 0, 0, count - len(found))) for _, found in frames])
    mask = torch.tensor([[slot < len(found) for slot in range(count)] for found, _ in frames])
    height, width = size
    return Regions(values, boxes / boxes.new_tensor([width, height, width, height]), mask.to(values.device))


def cell_regions(feature_map: Tensor, grid: int) -> Regions:
    """Average a map [T, D, H, W] of the whole frame over grid × grid cells, row by row."""
    values = F.adaptive_avg_pool2d(feature_map, grid).flatten(2).transpose(1, 2)
    steps = torch.arange(grid, device=values.device)
    corners = torch.cartesian_prod(steps, steps).flip(1)  # (x, y)
    boxes = torch.cat([corners, corners + 1], dim=1) / grid
    mask = values.new_ones(values.shape[:2], dtype=torch.bool)
    return Regions(values, boxes.expand(len(values), -1, -1), mask)
