"""Where tensors live, and how precisely they are computed."""

import logging
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor

from lfan.runtime import processes
from lfan.runtime.errors import LfanError

OTHER_BUILD = "To use it, free its memory or install a build of torch that supports it."

log = logging.getLogger(__name__)


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is `cuda` if torch can compute there. Otherwise `cpu`, `mps`, `cuda` or `cuda:N`.

    `cuda:N` becomes this thread's current device, or pinned memory and random states would be GPU 0's.
    """
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() and _gpu_works() else "cpu")
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    present += ["mps"] if torch.backends.mps.is_available() else []
    if name not in present:
        raise LfanError(f"There is no device {name!r} here. Choose from: auto, {', '.join(present)}.")
    if name in gpus and processes.count() > 1:
        raise LfanError(
            f"Under torchrun each process takes its own GPU, so they cannot all use {name}. "
            "Set the device to cuda, and choose the GPUs with CUDA_VISIBLE_DEVICES."
        )
    if name == "mps" and processes.count() > 1:
        raise LfanError(
            "Processes cannot share the mps device. Start without torchrun, or set the device to cpu."
        )
    if name in gpus:
        torch.cuda.set_device(name)
    if name.startswith("cuda") and (fault := _fault_of(name)):
        raise LfanError(f"torch cannot compute on {name} ({fault}). {OTHER_BUILD} Or set the device to cpu.")
    return torch.device(name)


@cache  # every stage of a command gets the same answer
def _gpu_works() -> bool:
    if fault := _fault_of("cuda"):
        log.warning("Using the CPU, since torch cannot compute on the GPU (%s). %s", fault, OTHER_BUILD)
    return not fault


def _fault_of(gpu: str) -> str | None:
    """torch calls a GPU available even if it was built without kernels for it, so this runs one."""
    try:
        torch.ones(1, device=gpu).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def has_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        with torch.cuda.device(device):  # torch asks the current device
            return torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return torch.cpu._is_avx512_bf16_supported()


def precision_on(device: torch.device, mixed: bool) -> str:
    """What `mixed_precision` really computes in."""
    return "bfloat16" if mixed and has_bfloat16(device) else "float32"


def mixed_precision(wanted: bool, device: torch.device) -> torch.autocast:
    """Compute in bfloat16, but only on hardware that has it: emulated, it is slower than float32."""
    return torch.autocast(device.type, torch.bfloat16, enabled=wanted and has_bfloat16(device))


def full_precision(device: torch.device) -> AbstractContextManager[Any]:
    """Suspend mixed precision. The meta device has none to suspend."""
    return nullcontext() if device.type == "meta" else torch.autocast(device.type, enabled=False)


def in_product_dtype(values: Tensor) -> Tensor:
    """Cast `values` once, where mixed precision would cast them for each product that reads them."""
    kind = values.device.type
    return values.to(torch.get_autocast_dtype(kind)) if torch.is_autocast_enabled(kind) else values


def sum_over_processes(values: Tensor) -> Tensor:
    """The sum of every process's `values`, through which gradients flow back to each."""
    return _Sum.apply(values) if processes.count() > 1 else values


class _Sum(torch.autograd.Function):
    """torch's own differentiable all-reduce is deprecated, and its successor is private."""

    @staticmethod
    def forward(_: Any, values: Tensor) -> Tensor:
        total = values.clone(memory_format=torch.contiguous_format)
        torch.distributed.all_reduce(total)
        return total

    @staticmethod
    def backward(_: Any, *gradients: Tensor) -> Tensor:
        return _Sum.apply(*gradients)
