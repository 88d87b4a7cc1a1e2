"""A matrix that a recurrence multiplies at every step.

Autograd would write a whole gradient of it for each step, and add them up. The fast path keeps each step's
few rows instead, and makes the gradient in one product.
"""

from typing import Any

import torch
from torch import Tensor

from lfan.models.ops.choice import use_fast
from lfan.runtime.devices import in_product_dtype


def repeated(matrix: Tensor) -> Tensor:
    """`matrix` [K, N] or [B, K, N], for use in `product` alone."""
    if not torch.is_grad_enabled():
        matrix = matrix.detach()  # torch's hooks and `torch.export` trip over a weight's view
    matrix = in_product_dtype(matrix)
    return _AfterAllSteps.apply(matrix) if use_fast("repeated", matrix) and matrix.requires_grad else matrix


def product(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows @ matrix`, for `rows` [..., K], or [B, C, K] if each video has a matrix."""
    if torch.compiler.is_compiling() or (steps := getattr(matrix.grad_fn, "steps", None)) is None:
        return rows @ matrix
    return _Step.apply(in_product_dtype(rows), matrix, steps)


class _Step(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, matrix: Tensor, steps: list[list[Tensor]]) -> Tensor:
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
    def forward(context: Any, matrix: Tensor) -> Tensor:
        context.set_materialize_grads(False)
        context.steps, context.is_transposed = [], matrix.mT.is_contiguous()
        return matrix.view_as(matrix)

    @staticmethod
    def backward(context: Any, *_: Tensor) -> Tensor:
        rows, gradients = (torch.cat(parts, dim=-2) for parts in zip(*context.steps, strict=True))
        context.steps.clear()
        # In the matrix's own layout, or it would be copied into that.
        return (gradients.mT @ rows).mT if context.is_transposed else rows.mT @ gradients
