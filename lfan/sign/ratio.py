"""The ratio itself, and the accuracy that shows whether a low one means anything."""

from collections.abc import Sequence

import numpy as np
import torch

from lfan.runtime.errors import LfanError

BLOCK_ROWS = 1024  # bounds memory at this many rows of distances


def density_ratios(instances: np.ndarray, glosses: Sequence[str]) -> dict[str, float]:
    """For `instances` [n, D], each gloss's mean distance within itself over its mean distance to the others.

    In percent; lower is better. Every other gloss counts equally. A gloss with one instance has no ratio.
    """
    names, codes, sizes = np.unique(np.array(glosses, str), return_inverse=True, return_counts=True)
    if len(names) < 2 or sizes.max() < 2:
        raise LfanError("The density needs two glosses or more, and one of them twice. Give more instances.")
    points, labels = torch.from_numpy(instances).double(), torch.from_numpy(codes)
    sums = points.new_zeros(len(names), len(names))
    for block, block_labels in zip(points.split(BLOCK_ROWS), labels.split(BLOCK_ROWS), strict=True):
        by_gloss = points.new_zeros(len(block), len(names)).index_add_(1, labels, torch.cdist(block, points))
        sums.index_add_(0, block_labels, by_gloss)

    means = sums.numpy() / (np.outer(sizes, sizes) - np.diag(sizes)).clip(min=1)
    within = means.diagonal()
    between = (means.sum(axis=1) - within) / (len(names) - 1)
    if not between.all():
        raise LfanError("All instances have the same features, so their density is undefined.")
    return {str(name): float(100 * within[i] / between[i]) for i, name in enumerate(names) if sizes[i] > 1}


def neighbour_accuracy(instances: np.ndarray, glosses: Sequence[str]) -> float:
    """The percentage of `instances` [n, D] whose nearest other one has their gloss.

    An instance that is alone in its gloss can be a neighbour, but is not asked.
    """
    _, codes, sizes = np.unique(np.array(glosses, str), return_inverse=True, return_counts=True)
    points, nearest = torch.from_numpy(instances).double(), []
    for first in range(0, len(points), BLOCK_ROWS):
        distances = torch.cdist(points[first : first + BLOCK_ROWS], points)
        distances.diagonal(first).fill_(torch.inf)
        nearest += distances.argmin(dim=1).tolist()
    return float(100 * (codes[nearest] == codes)[sizes[codes] > 1].mean())
