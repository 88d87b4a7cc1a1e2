"""Building networks on the meta device, which has shapes and no values."""

from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

FILLS = ("normal_", "uniform_", "kaiming_uniform_", "constant_", "fill_", "zero_")
SCALINGS = ("mul", "div")


class WithoutMetaValues(TorchFunctionMode):
    """Skips initialising meta tensors, for which torch would spend seconds importing its compiler."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, getattr(func, "__name__", "")
        if func is torch.randn and kwargs.keys() <= {"device"} and _makes_meta(kwargs.get("device")):
            return torch.empty(*args, device="meta")
        first = args[0] if args else kwargs.get("tensor")
        if isinstance(first, Tensor) and first.is_meta and first.is_floating_point():
            if name in FILLS:
                return first
            if name in SCALINGS and len(args) == 2 and isinstance(args[1], int | float):
                return torch.empty(first.shape, dtype=first.dtype, device="meta")
        return func(*args, **kwargs)


def _makes_meta(device: Any) -> bool:
    return torch.empty(0, device=device).is_meta
