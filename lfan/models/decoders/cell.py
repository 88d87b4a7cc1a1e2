"""An LSTM or a GRU cell behind one interface. G is the width of all its gates."""

from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.ops.gates import gru_update, lstm_update
from lfan.models.ops.packing import Packing
from lfan.models.ops.reused import Reused
from lfan.runtime.devices import in_product_dtype

CellType = Literal["lstm", "gru"]
CellState = tuple[Tensor, ...]  # each [B, C, H]: the output, then an LSTM's memory


class CellWeights(NamedTuple):
    from_inputs: Reused  # [inputs, G]
    from_state: Reused  # [H, G]
    offset: Tensor  # [B, G]: the bias, and the product of the input that never changes


class Cell(nn.Module):
    """torch's cell holds the weights. Calling it would repeat at every word what `prepare` does once."""

    def __init__(self, kind: CellType, inputs: int, width: int) -> None:
        super().__init__()
        self.is_lstm = kind == "lstm"
        self.cell = (nn.LSTMCell if self.is_lstm else nn.GRUCell)(inputs, width)

    def zeros(self, videos: int, hypotheses: int) -> CellState:
        zeros = self.cell.weight_hh.new_zeros(videos, hypotheses, self.cell.hidden_size)
        return (zeros, zeros) if self.is_lstm else (zeros,)

    def prepare(self, constant: Tensor) -> CellWeights:
        """`constant` [B, D] is the first D of the inputs, and D may be 0."""
        weight, width = in_product_dtype(self.cell.weight_ih), constant.shape[-1]
        of_constant, of_others = weight.split([width, weight.shape[1] - width], dim=1)
        offset = F.linear(constant, of_constant, self.cell.bias_ih)
        return CellWeights(Reused(of_others.contiguous().T), Reused(self.cell.weight_hh.T), offset)

    def forward(
        self, inputs: list[Tensor], state: CellState, weights: CellWeights, going: Packing
    ) -> CellState:
        """`inputs`, each [B, C, ·], are the rest, side by side."""
        state = tuple(map(going.pack, state))
        from_inputs = weights.from_inputs.weighted_by(going.pack(torch.cat(inputs, dim=-1)))
        from_inputs = from_inputs + going.spread(weights.offset)
        from_state = weights.from_state.weighted_by(state[0]) + self.cell.bias_hh
        update = lstm_update if self.is_lstm else gru_update
        return tuple(map(going.unpack, update(from_inputs, from_state, state[-1])))
