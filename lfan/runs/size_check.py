"""Keeping a few numbers in a model's description from claiming all the memory."""

from collections.abc import Callable, Mapping
from contextlib import suppress

import torch
from torch import Tensor, nn

from lfan.runtime.meta import WithoutMetaValues

SPARE_TENSORS, SPARE_VALUES = 1000, 2**24  # for tables that are computed and not saved, such as positions


def require_no_larger(build: Callable[[], object], weights: Mapping[str, Tensor]) -> None:
    """Build a network without memory, and raise a ValueError as soon as it outgrows `weights`."""
    tensors_left = len(weights) + SPARE_TENSORS
    values_left = sum(tensor.numel() for tensor in weights.values()) + SPARE_VALUES

    def count(_module: nn.Module, _name: str, tensor: Tensor | None) -> None:
        nonlocal tensors_left, values_left
        if tensor is not None and tensor.is_meta:  # the hooks also see other threads' networks
            tensors_left, values_left = tensors_left - 1, values_left - tensor.numel()
            if min(tensors_left, values_left) < 0:
                raise ValueError("the model's settings describe a larger network than it holds")

    with (
        nn.modules.module.register_module_parameter_registration_hook(count),
        nn.modules.module.register_module_buffer_registration_hook(count),
        torch.device("meta"),
        WithoutMetaValues(),
        suppress(RuntimeError),  # someone's own part may need real numbers to be built
    ):
        build()
