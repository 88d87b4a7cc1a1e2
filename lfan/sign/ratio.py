"""The ratio itself, and the accuracy that shows whether a low one means anything."""

from collections.abc import Sequence

import numpy as np
import torch

from lfan.runtime.errors import LfanError

BLOCK_ROWS = 1024  # bounds memory at this many rows of distances


def ratios_and_accuracy(instances: np.ndarray, glosses: Sequence[str]) -> tuple[dict[str, float], float]:
    """For `instances` [n, D], each gloss's mean distance within itself over its mean distance to the others.

    Every other gloss counts equally. The accuracy is how often an instance's nearest other one has its gloss.
    Both are in percent. A gloss with one instance can be a neighbour, but has no ratio and is not asked.
    """
    names, codes, sizes = np.unique(np.array(glosses, str), return_inverse=True, return_counts=True)
    if len(names) < 2 or sizes.max() < 2:
        raise LfanError("The density needs two glosses or more, and one of them twice. Give more instances.")
    points, labels = torch.from_numpy(instances).double(), torch.from_numpy(codes)
    sums, nearest = points.new_zeros(len(names), len(names)), []
    for first in range(0, len(points), BLOCK_ROWS):
        distances = torch.cdist(points[first : first + BLOCK_ROWS], points)
        by_gloss = points.new_zeros(len(distances), len(names)).index_add_(1, labels, distances)
        sums.index_add_(0, labels[first : first + BLOCK_ROWS], by_gloss)
        distances.diagonal(first).fill_(torch.inf)
        nearest += distances.argmin(dim=1).tolist()

    means = sums.numpy() / (np.outer(sizes, sizes) - np.diag(sizes)).clip(min=1)
    within = means.diagonal()
    between = (means.sum(axis=1) - within) / (len(names) - 1)
    if not between.all():
        raise LfanError("All instances have the same features, so their density is undefined.")
    ratios = {str(name): float(100 * within[i] / between[i]) for i, name in enumerate(names) if sizes[i] > 1}
    return ratios, float(100 * (codes[nearest] == codes)[sizes[codes] > 1].mean())
