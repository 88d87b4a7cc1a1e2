"""How many directions a set of features really uses."""

import torch
from torch import Tensor


def effective_rank(vectors: Tensor) -> float:
    """Of `vectors` [n, D]: the exponential of the entropy of the principal axes' shares of the variance.

    It is k for k equally used directions, and 1 for features that have collapsed to a line or a point.
    """
    vectors = vectors.cpu().double()
    variances = torch.linalg.svdvals(vectors - vectors.mean(dim=0)).square()
    return float(torch.special.entr(variances / variances.sum().clamp(min=1e-300)).sum().exp())
