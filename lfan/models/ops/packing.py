"""Skipping the positions of captions that have ended, which can be two thirds of a batch.

A function marked `@positionwise` treats each position by itself. Its plain form is the function as written.
Inside `skipping_finished`, it is given only the unfinished positions, and its results are zero at the others.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar, cast

import torch
from torch import Tensor

from lfan.models.ops.choice import use_fast
from lfan.structures import SpecialIds

Function = TypeVar("Function", bound=Callable[..., Any])


class _Packing(NamedTuple):
    """Between a padded grid [*shape, ...] and its R unfinished rows [R, ...]."""

    shape: torch.Size
    rows: Tensor  # [R], places in the flattened grid

    def pack(self, grid: Tensor) -> Tensor:
        flat = grid.flatten(0, len(self.shape) - 1)
        positions_sharing_a_row = self.shape.numel() // len(flat)
        return flat.index_select(0, self.rows // positions_sharing_a_row)

    def unpack(self, rows: Tensor) -> Tensor:
        flat = rows.new_zeros(self.shape.numel(), *rows.shape[1:])
        return flat.index_copy_(0, self.rows, rows).unflatten(0, self.shape)


_current: ContextVar[_Packing | None] = ContextVar("packing", default=None)


def skipping_finished(previous: Tensor, special_ids: SpecialIds) -> AbstractContextManager[None]:
    """Skip the positions whose `previous` token [B, C] or [B, C, L] is the end or padding."""
    if not use_fast("packing", previous):
        return nullcontext()
    going = ((previous != special_ids.pad) & (previous != special_ids.end)).flatten()
    return _using(None if going.all() else _Packing(previous.shape, going.nonzero()[:, 0]))


def positionwise(function: Function) -> Function:
    """Mark a function, or wrap a layer, that returns a tensor or a tuple of tensors.

    Its tensor arguments are positional. They begin with the axes of `previous`, or with [B, 1] if a
    video's captions share them. Other arguments, tuples of tensors included, are passed on whole.
    """

    def on_unfinished(*arguments: Any) -> Any:
        if torch.compiler.is_compiling() or (packing := _current.get()) is None:
            return function(*arguments)
        with _using(None):  # a marked function may call another
            result = function(*(packing.pack(it) if isinstance(it, Tensor) else it for it in arguments))
        return packing.unpack(result) if isinstance(result, Tensor) else tuple(map(packing.unpack, result))

    return cast(Function, on_unfinished)


@contextmanager
def _using(packing: _Packing | None) -> Iterator[None]:
    token = _current.set(packing)
    try:
        yield
    finally:
        _current.reset(token)
