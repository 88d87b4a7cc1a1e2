"""A matrix by which every step of a recurrence multiplies. The plain form is `rows @ matrix`.

Autograd writes a whole gradient of the matrix at each step and adds them up. Here each step only notes its
rows and their gradient, and one product over all the notes gives the matrix's gradient.
"""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor

from lfan.models.ops.choice import use_fast
from lfan.runtime.devices import in_product_dtype


def reused(matrix: Tensor) -> Tensor:
    """`matrix` [..., K, D], made ready for many calls of `product`. Mixed precision casts it only once."""
    matrix = in_product_dtype(matrix)
    if not torch.is_grad_enabled():
        return matrix.detach()  # a weight's view would still claim a gradient, which torch's hooks trip over
    return _Settle.apply(matrix) if use_fast("reused", matrix) else matrix


def product(rows: Tensor, matrix: Tensor) -> Tensor:
    """`rows` [..., R, K] @ `matrix`: [..., R, D]. R may change from step to step."""
    if not (use_fast("reused", matrix) and hasattr(matrix.grad_fn, "notes")):
        return rows @ matrix
    flat = rows.to(matrix.dtype).flatten(matrix.ndim - 2, -2)
    return _Multiply.apply(flat, matrix).view(*rows.shape[:-1], matrix.shape[-1])


def _backward_pass() -> int:
    """Notes are kept by pass: `autograd.grad` of another tensor leaves some that are never settled."""
    return torch._C._current_graph_task_id()


class _Multiply(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, matrix: Any) -> Tensor:
        context.save_for_backward(rows, matrix)
        context.notes = matrix.grad_fn.notes
        return rows @ matrix

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        (rows, matrix), (gradient,) = context.saved_tensors, gradients
        # Only a second derivative needs the rows' graph. It holds the notes, so keeping it makes a cycle.
        context.notes[_backward_pass()].append((rows if torch.is_grad_enabled() else rows.detach(), gradient))
        return gradient @ matrix.mT, None


class _Settle(torch.autograd.Function):
    """Every step depends on this node, so autograd comes to it only after them all."""

    @staticmethod
    def forward(context: Any, matrix: Tensor) -> Tensor:
        context.set_materialize_grads(False)
        context.notes = defaultdict(list)
        return matrix

    @staticmethod
    def backward(context: Any, *gradients: Tensor | None) -> Tensor | None:
        (of_other_uses,), notes = gradients, context.notes[_backward_pass()]
        context.notes.clear()
        if not notes:
            return of_other_uses
        rows, of_products = (torch.cat(parts, dim=-2) for parts in zip(*notes, strict=True))
        return rows.mT @ of_products if of_other_uses is None else rows.mT @ of_products + of_other_uses
