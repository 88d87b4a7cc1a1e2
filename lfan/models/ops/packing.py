"""Spending matrix products on real tokens only. Two thirds of a batch of captions can be padding."""

from collections.abc import Callable
from math import prod
from typing import NamedTuple, Self

from torch import Tensor

from lfan.structures import SpecialIds


class Packing(NamedTuple):
    """Between a padded grid [*shape, D] and its R real rows [R, D]. With `rows` None, all are kept."""

    shape: tuple[int, ...]
    rows: Tensor | None = None  # [R], places in the flattened grid

    @classmethod
    def of(cls, previous: Tensor, special_ids: SpecialIds) -> Self:
        """The places at which a decoder has more to write, after the tokens `previous`."""
        if previous.device.type != "cpu":  # counting the rows would stall a GPU's queue
            return cls(previous.shape)
        going = ((previous != special_ids.pad) & (previous != special_ids.end)).flatten()
        return cls(previous.shape, None if going.all() else going.nonzero()[:, 0])

    def pack(self, grid: Tensor) -> Tensor:
        flat = grid.flatten(0, -2)
        return flat if self.rows is None else flat.index_select(0, self.rows)

    def unpack(self, rows: Tensor) -> Tensor:
        """Padding comes out zero."""
        if self.rows is None:
            return rows.unflatten(0, self.shape)
        flat = rows.new_zeros(prod(self.shape), rows.shape[-1])
        return flat.index_copy_(0, self.rows, rows).unflatten(0, self.shape)

    def spread(self, of_videos: Tensor) -> Tensor:
        """[B, D] to the rows [R, D], each with its video's."""
        places = prod(self.shape[1:])
        if self.rows is None:
            return of_videos[:, None].expand(-1, places, -1).flatten(0, 1)
        return of_videos.index_select(0, self.rows // places)

    def apply(self, function: Callable[[Tensor], Tensor], grid: Tensor) -> Tensor:
        return self.unpack(function(self.pack(grid)))
