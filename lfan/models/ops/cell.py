"""An LSTM or a GRU cell, part of whose input is the same at every step. G is the width of all its gates.

The plain form calls torch's cell. The fast one multiplies the constant input once for each video.
"""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.ops.choice import use_fast
from lfan.models.ops.gates import gru_update, lstm_update
from lfan.models.ops.packing import positionwise
from lfan.models.ops.repeated import product, repeated
from lfan.runtime.devices import in_product_dtype

CellType = Literal["lstm", "gru"]


class _Weights(NamedTuple):
    of_inputs: Tensor  # [inputs, G], without the constant ones
    of_state: Tensor  # [H, G]


class CellState(NamedTuple):
    hidden: tuple[Tensor, ...]  # each [B, C, H]: the output, then an LSTM's memory
    constant: Tensor  # [B, 1, D]; with `weights`, its product and the bias [B, 1, G]
    weights: _Weights | None

    @property
    def output(self) -> Tensor:
        return self.hidden[0]


class Cell(nn.Module):
    def __init__(self, kind: CellType, inputs: int, width: int) -> None:
        super().__init__()
        self.is_lstm = kind == "lstm"
        self.cell = (nn.LSTMCell if self.is_lstm else nn.GRUCell)(inputs, width)

    def start(self, constant: Tensor, hypotheses: int) -> CellState:
        """A state of zeros. `constant` [B, D] is the first D of the inputs at every step, and D may be 0."""
        shape = len(constant), hypotheses, self.cell.hidden_size
        hidden = tuple(self.cell.weight_hh.new_zeros(shape) for _ in range(2 if self.is_lstm else 1))
        if not use_fast("prepared_cells", constant):
            return CellState(hidden, constant[:, None], None)
        weight, width = in_product_dtype(self.cell.weight_ih), constant.shape[-1]
        of_constant, of_others = weight.split([width, weight.shape[1] - width], dim=1)
        weights = _Weights(*map(repeated, (of_others.contiguous().T, self.cell.weight_hh.T)))
        return CellState(hidden, F.linear(constant, of_constant, self.cell.bias_ih)[:, None], weights)

    def forward(self, inputs: list[Tensor], state: CellState) -> CellState:
        """`inputs`, each [B, C, ·], are the rest of the inputs, side by side."""
        given = torch.cat(inputs, dim=-1), state.constant, *state.hidden
        hidden = self._plain(*given) if state.weights is None else self._prepared(state.weights, *given)
        return state._replace(hidden=hidden)

    @positionwise
    def _plain(self, inputs: Tensor, constant: Tensor, *hidden: Tensor) -> tuple[Tensor, ...]:
        leading = inputs.shape[:-1]
        rows = torch.cat([constant.expand(*leading, -1), inputs], dim=-1).flatten(0, -2)
        hidden = tuple(part.flatten(0, -2) for part in hidden)
        hidden = self.cell(rows, hidden) if self.is_lstm else (self.cell(rows, hidden[0]),)
        return tuple(part.unflatten(0, leading) for part in hidden)

    @positionwise
    def _prepared(
        self, weights: _Weights, inputs: Tensor, offset: Tensor, *hidden: Tensor
    ) -> tuple[Tensor, ...]:
        from_inputs = product(inputs, weights.of_inputs) + offset
        from_state = product(hidden[0], weights.of_state) + self.cell.bias_hh
        return (lstm_update if self.is_lstm else gru_update)(from_inputs, from_state, hidden[-1])
