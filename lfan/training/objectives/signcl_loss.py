"""SignCL (Ye et al., 2024): pull neighbouring frames together and push distant ones apart.

This file needs nothing but torch.
"""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

Variant = Literal["scaled", "paper", "official"]
USUAL_THRESHOLD = {"scaled": 1.0, "paper": 64.0, "official": 32.0}


def signcl_loss(
    features: Tensor,
    mask: Tensor,
    text_lengths: Tensor,
    *,
    variant: Variant = "paper",
    gap: int | None = None,
    threshold: float | None = None,
    negatives: int = 4,
) -> Tensor:
    """The mean loss over the valid anchors of frame `features` [B, T, D].

    `mask` [B, T] is True for real frames, which come first. `text_lengths` [B], in tokens, set how far
    apart two frames must be to count as negatives, unless `gap` does. `paper` is the published formula,
    with Euclidean distance and a hinge; `official` is the authors' code, with L1 distance and softplus.
    `scaled` is `paper` in units of each clip's spread, with a threshold of one spread and a gap of one token.
    Each anchor draws up to `negatives` without replacement; one that has none keeps its positive term.
    """
    if variant not in USUAL_THRESHOLD:
        raise ValueError(f"variant must be 'scaled', 'paper' or 'official', not {variant!r}")
    official, order = variant == "official", 1 if variant == "official" else 2
    features = features.float().masked_fill(~mask[..., None], 0)
    limit: Tensor | float = USUAL_THRESHOLD[variant] if threshold is None else threshold
    if variant == "scaled":
        # The gradient passes through the spread, so that neither shrinking nor stretching earns anything.
        spread = _spread(features, mask)
        features, limit = features / spread, limit if threshold is None else threshold / spread
    anchors, allowed = anchors_and_negatives(mask, text_lengths, variant, gap)

    near = torch.linalg.vector_norm(features.diff(dim=1), order, dim=-1)  # [B, T - 1]
    pull = (F.softplus(near - limit) if official else near) * mask[:, 1:]
    pull = _to_both_neighbours(pull) / _to_both_neighbours(mask[:, 1:].float()).clamp(min=1)

    lots = torch.rand(allowed.shape, device=mask.device).masked_fill(~allowed, -1)
    lots, drawn = lots.topk(min(negatives, mask.shape[1]))  # [B, T, negatives]
    others = features.take_along_dim(drawn.flatten(1)[..., None], dim=1).unflatten(1, drawn.shape[1:])
    shortfall = limit - torch.linalg.vector_norm(features[:, :, None] - others, order, dim=-1)
    push = (F.softplus(shortfall) if official else shortfall.relu()) * (lots >= 0)
    push = push.sum(dim=-1) / (lots >= 0).sum(dim=-1).clamp(min=1)
    return ((pull + push) * anchors).sum() / anchors.sum().clamp(min=1)


def anchor_frames(mask: Tensor, variant: Variant) -> Tensor:
    """Which frames of `mask` [B, T] are anchors."""
    if variant != "official":
        return mask
    index = torch.arange(mask.shape[1], device=mask.device)
    return (index >= 1) & (index < mask.sum(dim=1, keepdim=True) - 2)


def anchors_and_negatives(
    mask: Tensor, text_lengths: Tensor, variant: Variant, gap: int | None
) -> tuple[Tensor, Tensor]:
    """Which frames are anchors [B, T], and which frames may be each one's negatives [B, T, T]."""
    frames, words = mask.sum(dim=1, keepdim=True), text_lengths[:, None].clamp(min=1)
    index = torch.arange(mask.shape[1], device=mask.device)
    anchors = candidates = anchor_frames(mask, variant)
    if variant == "scaled":
        # Frames that are further apart than a sign is long belong to different signs.
        gaps = (frames / words).clamp(min=1)
    elif variant == "paper":
        gaps = 2 * (23 * frames / (10 * words)).clamp(min=10)
    else:
        candidates = anchors & (index >= 2)
        margins = (23 * (frames // words + 1) // 10).clamp(min=10)
        # The authors' gap turns negative on short clips, which makes a frame its own negative.
        gaps = torch.minimum(2 * margins, (frames - 30) // 2).clamp(min=1)
    far = (index[:, None] - index).abs() > (gaps[..., None] if gap is None else gap)
    return anchors, far & anchors[..., None] & candidates[:, None]


def _spread(features: Tensor, mask: Tensor) -> Tensor:
    """[B, 1, 1]: the root mean square distance between two frames of a clip. Padding is zero."""
    frames = mask.sum(dim=1).clamp(min=1)[:, None, None]
    centred = (features - features.sum(dim=1, keepdim=True) / frames) * mask[..., None]
    return (2 * centred.square().sum(dim=(1, 2), keepdim=True) / frames + 1e-12).sqrt()


def _to_both_neighbours(between: Tensor) -> Tensor:
    """Values between neighbouring frames [B, T - 1], summed on the frames to either side [B, T]."""
    return F.pad(between, (1, 0)) + F.pad(between, (0, 1))
