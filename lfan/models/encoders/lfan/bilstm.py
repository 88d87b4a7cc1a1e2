"""The BiLSTM: the paper's equation 5."""

from torch import Tensor, nn

from lfan.models.ops.recurrences import BidirectionalLstm


class BiLstm(nn.Module):
    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.lstm = BidirectionalLstm(inputs, width)
        self.output = nn.Sequential(nn.LayerNorm(2 * width), nn.Dropout(dropout))

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`frames` [B, T, inputs] and `mask` [B, T] to [B, T, 2H]."""
        return self.output(self.lstm(frames, mask))
