"""A matrix that a recurrence multiplies at every step.

Autograd would write a whole gradient of it for each step, and add them up. The fast path keeps each step's
few rows instead, and makes the gradient in one product.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lfan.models.ops.choice import use_fast
from lfan.runtime.devices import in_product_dtype

Product = Callable[[Tensor], Tensor]


def repeated_product(matrix: Tensor) -> Product:
    """`rows @ matrix`, for a `matrix` [K, N] and `rows` [..., K], or for [B, K, N] and [B, C, K]."""
    if not (torch.is_grad_enabled() and matrix.requires_grad):
        matrix = matrix.detach()  # torch's hooks and `torch.export` trip over a weight's view
    matrix = in_product_dtype(matrix)
    if not (matrix.requires_grad and use_fast("repeated", matrix)):
        return lambda rows: rows @ matrix
    steps: list[tuple[Tensor, Tensor]] = []
    shared = _AfterAllSteps.apply(matrix, steps)
    return lambda rows: _Step.apply(in_product_dtype(rows), shared, steps)


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, matrix: Tensor, steps: list[tuple[Tensor, Tensor]]) -> Tensor:
        context.save_for_backward(rows, matrix)
        context.steps = steps
        return rows @ matrix

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        (rows, matrix), (gradient,) = context.saved_tensors, gradients
        context.steps.append([each.detach().flatten(matrix.ndim - 2, -2) for each in (rows, gradient)])
        return gradient @ matrix.mT, None, None


class _AfterAllSteps(torch.autograd.Function):
    """Autograd reaches it only once every step that read its output is done."""

    @staticmethod
    def forward(context: Any, matrix: Tensor, steps: list[tuple[Tensor, Tensor]]) -> Tensor:
        context.set_materialize_grads(False)
        context.steps, context.is_transposed = steps, matrix.mT.is_contiguous()
        return matrix.view_as(matrix)

    @staticmethod
    def backward(context: Any, *_: Tensor) -> tuple[Tensor, None]:
        rows, gradients = (torch.cat(parts, dim=-2) for parts in zip(*context.steps, strict=True))
        context.steps.clear()
        # In the matrix's own layout, or it would be copied into that.
        return (gradients.mT @ rows).mT if context.is_transposed else rows.mT @ gradients, None
