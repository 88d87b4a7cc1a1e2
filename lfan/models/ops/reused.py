"""A matrix by which every step of a recurrence multiplies."""

from typing import Any

import torch
from torch import Tensor

from lfan.runtime.devices import in_product_dtype

Uses = list[tuple[Tensor, Tensor]]  # each step's rows, and the gradient of its product


class Reused:
    """`matrix` [..., K, D] is cast once, and its gradient is one product over all steps.

    Autograd would write a whole gradient at each step and add them up, which takes longer than the steps.
    """

    def __init__(self, matrix: Tensor) -> None:
        self.uses: Uses = []
        self.matrix = _Settle.apply(in_product_dtype(matrix), self.uses)

    def weighted_by(self, rows: Tensor) -> Tensor:
        """`rows` [..., R, K] @ the matrix: [..., R, D]. R may change from step to step."""
        return _Multiply.apply(rows.to(self.matrix.dtype), self.matrix, self.uses)


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, matrix: Tensor, uses: Uses) -> Tensor:
        context.save_for_backward(rows, matrix)
        context.uses = uses
        return rows @ matrix

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (rows, matrix), (gradient,) = context.saved_tensors, gradients
        context.uses.append((rows.detach(), gradient))
        return gradient @ matrix.mT, None, None


class _Settle(torch.autograd.Function):
    """Every use depends on this node, so autograd comes to it only after them all."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, uses: Uses) -> Tensor:
        context.set_materialize_grads(False)
        context.uses = uses
        return matrix

    @staticmethod
    def backward(context: Any, *_: Tensor) -> tuple[Tensor, None]:
        rows, gradients = (torch.cat(parts, dim=-2) for parts in zip(*context.uses, strict=True))
        context.uses.clear()
        return rows.mT @ gradients, None
