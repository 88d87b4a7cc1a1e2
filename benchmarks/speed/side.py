"""One side of a benchmark. Each lives in a process of its own, so that its peak memory is its own."""

import resource
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch

from lfan.runtime.devices import in_product_dtype, mixed_precision
from lfan.runtime.memory import reusing_memory
from lfan.runtime.products import fast_products

from .costs import flops_each, time_by_operator
from .work import Setting, Work

LIMIT_SECONDS = 1


class Side:
    def __init__(self, build: Callable[[Setting], Work], setting: Setting, with_flops: bool) -> None:
        torch.manual_seed(0)
        self.until_exit = ExitStack()
        if setting.reuses_memory:
            self.until_exit.enter_context(reusing_memory(setting.device.type))
        if setting.fast_products:
            self.until_exit.enter_context(fast_products())
        self.work, self.setting = build(setting), setting
        started = self._now()
        self.flops = flops_each(self.work) if with_flops else None
        while self._now() - started < setting.seconds:  # the heap grows, and kernels are compiled
            self.work()
        self.rates: list[float] = []
        self.limits: list[float] = []

    def take_turn(self) -> None:
        self.rates.append(self._rate_of(self.work, self.setting.seconds))
        if self.flops:
            self.limits.append(self._matrix_limit())

    def result(self, with_profile: bool) -> dict[str, Any]:
        rate = sum(self.rates) / len(self.rates)
        result: dict[str, Any] = {"rate": rate, "rates": self.rates}
        result["peak_mib"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        if self.setting.device.type == "cuda":
            result["peak_gpu_mib"] = torch.cuda.max_memory_allocated() / 2**20
        if self.flops:
            limit = sum(self.limits) / len(self.limits)
            result |= {"gflop_each": self.flops / 1e9, "limit_gflops": limit / 1e9}
            result["share_of_limit"] = self.flops * rate / limit
        if with_profile:
            result["profile"] = time_by_operator(self.work)
        return result

    def _rate_of(self, work: Work, seconds: float) -> float:
        count, started = 0, self._now()
        while not count or self._now() - started < seconds:
            count += work()
        return count / (self._now() - started)

    def _now(self) -> float:
        if self.setting.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def _matrix_limit(self) -> float:
        """FLOP/s of one large product."""
        device = self.setting.device
        size = 8192 if device.type == "cuda" else 2048
        with mixed_precision(self.setting.bfloat16, device):
            matrix = in_product_dtype(torch.randn(size, size, device=device))
        product = matrix @ matrix

        def multiply() -> int:
            torch.mm(matrix, matrix, out=product)
            return 2 * size**3

        return self._rate_of(multiply, LIMIT_SECONDS)
