"""Working through a large tensor in blocks that stay in a CPU's cache."""

from collections.abc import Callable
from typing import Any

import torch

from lfan.models.ops.choice import use_fast
from lfan.models.ops.nested import filled, tensors_in

CACHED_VALUES = 2**19  # in a core's own cache
SHARED_CACHE_VALUES = 2**22  # in that of all cores


def in_blocks(
    function: Callable[..., Any], *arguments: Any, values_per_row: int, cached: int | None = None
) -> Any:
    """`function(*arguments)`, which treats each row of its tensors' first axis by itself.

    `values_per_row` is how many values it keeps in use for one row. Arguments and results may be nested.
    """
    rows = max(1, (cached or CACHED_VALUES) // values_per_row)
    if not use_fast("blocks", (tensors := tensors_in(arguments))[0]) or len(tensors[0]) <= rows:
        return function(*arguments)
    blocks = zip(*(each.split(rows) for each in tensors), strict=True)
    results = [function(*filled(arguments, block)) for block in blocks]
    return filled(results[0], map(torch.cat, zip(*map(tensors_in, results), strict=True)))
