"""Learning from paired clips how a picture's embedding differs from that of the words said of it."""

import torch
from torch import Tensor
from torch.nn import functional as F

STEPS, PAIRS_PER_STEP, TEMPERATURE = 80, 1024, 0.04


def whitening(directions: Tensor) -> Tensor:
    """A matrix [D, D] that evens out the variances of `directions` [N, D], but only part of the way.

    Otherwise a few broad topics decide every cosine, and the subject counts for little.
    """
    variances, axes = torch.linalg.eigh(directions.T @ directions / len(directions))
    return axes * (1 + variances.clamp(min=0) / variances.mean().clamp(min=1e-12)) ** -0.25 @ axes.T


@torch.enable_grad()
def align(pictures: Tensor, texts: Tensor) -> tuple[Tensor, Tensor]:
    """A map [D, D] for each side, after which row n of `pictures` [N, D] is nearest to row n of `texts`.

    Weight decay holds both near the identity, so what the backbone knows of other subjects is kept.
    """
    changes = torch.zeros(2, pictures.shape[1], pictures.shape[1], requires_grad=True)
    descent = torch.optim.SGD([changes], lr=0.3, momentum=0.9, weight_decay=0.02)
    for step in range(STEPS):
        descent.param_groups[0]["lr"] = 0.3 * min(1, 2 - 2 * step / STEPS)
        rows = torch.randperm(len(pictures))[:PAIRS_PER_STEP]
        sides = torch.stack([pictures[rows], texts[rows]])
        seen, said = F.normalize(sides + sides @ changes, dim=-1)
        logits, own = seen @ said.T / TEMPERATURE, torch.arange(len(rows))
        (F.cross_entropy(logits, own) + F.cross_entropy(logits.T, own)).backward()
        descent.step()
        descent.zero_grad()
    first, second = changes.detach() + torch.eye(pictures.shape[1])
    return first, second
