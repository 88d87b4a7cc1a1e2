"""The BiLSTM: the paper's equation 5."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from lfan.models.layers.masking import zero_padding
from lfan.models.ops.gates import lstm_update
from lfan.models.ops.reused import Reused


class BiLstm(nn.Module):
    def __init__(self, inputs: int, width: int, dropout: float) -> None:
        super().__init__()
        self.lstm = nn.LSTM(inputs, width, batch_first=True, bidirectional=True)
        self.output = nn.Sequential(nn.LayerNorm(2 * width), nn.Dropout(dropout))

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`frames` [B, T, inputs] and `mask` [B, T] to [B, T, 2H]."""
        return self.output(self.by_steps(frames, mask) if frames.is_cpu else self.by_torch(frames, mask))

    def by_torch(self, frames: Tensor, mask: Tensor) -> Tensor:
        # Packing starts the backward direction at each clip's own last frame.
        packed = pack_padded_sequence(frames, mask.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False)
        return pad_packed_sequence(self.lstm(packed)[0], batch_first=True, total_length=mask.shape[1])[0]

    def by_steps(self, frames: Tensor, mask: Tensor) -> Tensor:
        """The same. On a CPU, torch's own backward pass is slower."""
        (forwards, backwards), times = self.lstm.all_weights, range(mask.shape[1])
        both = _one_way(frames, mask, times, *forwards), _one_way(frames, mask, reversed(times), *backwards)
        return torch.cat(both, dim=-1)


def _one_way(frames: Tensor, mask: Tensor, times: Iterable[int], *weights: Tensor) -> Tensor:
    of_inputs, of_state, input_bias, state_bias = weights
    from_inputs = F.linear(frames, of_inputs, input_bias + state_bias).unbind(dim=1)
    recurrence, outputs = Reused(of_state.T), {}
    output = memory = of_state.new_zeros(len(frames), of_state.shape[1])
    for time in times:
        state = lstm_update(from_inputs[time], recurrence.weighted_by(output), memory)
        output, memory = (zero_padding(part, mask[:, time]) for part in state)
        outputs[time] = output
    return torch.stack([outputs[time] for time in sorted(outputs)], dim=1)
