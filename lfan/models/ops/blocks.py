"""Working through a large tensor in blocks that stay in a CPU's cache."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lfan.models.ops.choice import use_fast

CACHED_VALUES = 2**19


def in_blocks(function: Callable[..., Any], *tensors: Tensor, values_per_row: int) -> Any:
    """`function(*tensors)`, which gives a tensor or a tuple, and treats each row of the first axis by itself.

    `values_per_row` is how many values it keeps in use for one row.
    """
    if not use_fast("blocks", tensors[0]):
        return function(*tensors)
    rows = max(1, CACHED_VALUES // values_per_row)
    results = [function(*block) for block in zip(*(each.split(rows) for each in tensors), strict=True)]
    if isinstance(results[0], Tensor):
        return torch.cat(results)
    return tuple(torch.cat(parts) for parts in zip(*results, strict=True))
