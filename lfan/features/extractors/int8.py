"""A linear layer that multiplies in eight bits, for inference on x86 CPUs."""

import platform

import torch
from torch import Tensor, nn


def has_int8(device: torch.device) -> bool:
    is_x86 = platform.machine().lower() in ("x86_64", "amd64")
    return device.type == "cpu" and is_x86 and torch.backends.mkldnn.is_available()


def quantize(layers: nn.Module, device: torch.device) -> str:
    """Make every linear layer multiply in eight bits, if `device` can. Returns the precision that results."""
    if not has_int8(device):
        return "float32"
    for module in list(layers.modules()):
        for name, child in module.named_children():
            if isinstance(child, nn.Linear):
                setattr(module, name, Int8Linear(child))
    return "int8"


class Int8Linear(nn.Module):
    """Float [..., inputs] to float32 [..., outputs].

    Each row of the input is rounded within its own range, so one extreme token coarsens no other.
    """

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits, which eight-bit weights would overflow.
        largest = 127 if torch.cpu._is_vnni_supported() else 63
        weight = linear.weight.detach()
        self.scales = torch.maximum(weight.amax(dim=1), -weight.amin(dim=1)).clamp(min=1e-12) / largest
        rounded = (weight / self.scales[:, None]).round_()
        self.sums, self.bias = rounded.sum(dim=1) * self.scales, linear.bias.detach().clone()
        self.packed = torch.ops.onednn.qlinear_prepack(rounded.short().to(torch.int8), None)
        self.zeros = torch.zeros(len(weight), dtype=torch.int64)

    def forward(self, values: Tensor) -> Tensor:
        rows = values.flatten(0, -2).float()
        low, high = rows.amin(1, keepdim=True).clamp_(max=0), rows.amax(1, keepdim=True).clamp_(min=0)
        step = (high - low).clamp_(min=1e-12) / 254
        # Zero gets a level of its own. Most of GELU's outputs are near it, and would all err the same way.
        zero = (-low / step).ceil_()
        levels = (rows / step).add_(zero + 0.5).short().byte()  # the direct cast is ten times as slow
        products = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, self.packed, self.scales, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        products.addcmul_(zero, self.sums, value=-1)
        return torch.addcmul(self.bias, products, step, out=products).unflatten(0, values.shape[:-1])
