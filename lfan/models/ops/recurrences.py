"""A GRU and a bidirectional LSTM over whole sequences.

They have the parameters and the kernels of nn.GRU and nn.LSTM. They derive from those classes' base
because `torch.compile` refuses any module that holds an nn.GRU or an nn.LSTM.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from lfan.models.ops.choice import use_fast
from lfan.models.ops.gates import lstm_update
from lfan.models.ops.repeated import product, repeated
from lfan.runtime.devices import full_precision


class Gru(nn.RNNBase):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__("GRU", inputs, width)

    def forward(self, inputs: Tensor) -> Tensor:
        """[T, B, inputs] to [T, B, width]."""
        return _never_in_float16(self._fused, inputs)

    def _fused(self, inputs: Tensor) -> Tensor:
        zeros = inputs.new_zeros(1, inputs.shape[1], self.hidden_size)
        return torch.gru(inputs, zeros, [*self.all_weights[0]], **_options(self), batch_first=False)[0]


class BidirectionalLstm(nn.RNNBase):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__("LSTM", inputs, width, bidirectional=True)

    def forward(self, frames: Tensor, mask: Tensor) -> Tensor:
        """`frames` [B, T, inputs] and `mask` [B, T] to [B, T, 2 · width], which is zero at padding."""
        # On a CPU, torch's LSTM is the slower one for clips of different lengths, and in bfloat16.
        if use_fast("fused_lstm", frames) and (
            not frames.is_cpu or (mask.all() and not torch.is_autocast_enabled("cpu"))
        ):
            return _never_in_float16(lambda frames: self.fused(frames, mask), frames)
        (forwards, backwards), times = self.all_weights, range(mask.shape[1])
        both = _one_way(frames, mask, times, *forwards), _one_way(frames, mask, reversed(times), *backwards)
        return torch.cat(both, dim=-1)

    def fused(self, frames: Tensor, mask: Tensor) -> Tensor:
        # A packed sequence starts the backward direction at each clip's own last frame.
        packed = pack_padded_sequence(frames, mask.sum(dim=1).cpu(), batch_first=True, enforce_sorted=False)
        zeros, (forwards, backwards) = frames.new_zeros(2, len(frames), self.hidden_size), self.all_weights
        states = torch.lstm(
            packed.data, packed.batch_sizes, (zeros, zeros), [*forwards, *backwards], **_options(self)
        )
        return pad_packed_sequence(
            packed._replace(data=states[0]), batch_first=True, total_length=mask.shape[1]
        )[0]


def _one_way(frames: Tensor, mask: Tensor, times: Iterable[int], *weights: Tensor) -> Tensor:
    of_inputs, of_state, input_bias, state_bias = weights
    from_inputs = F.linear(frames, of_inputs, input_bias + state_bias).unbind(dim=1)
    outputs, matrix = {}, repeated(of_state.T)
    output = memory = of_state.new_zeros(len(frames), of_state.shape[1])
    for time in times:
        state = lstm_update(from_inputs[time], product(output, matrix), memory)
        output, memory = (torch.where(mask[:, time, None], part, 0) for part in state)
        outputs[time] = output
    return torch.stack([outputs[time] for time in sorted(outputs)], dim=1)


def _options(rnn: nn.RNNBase) -> dict[str, Any]:
    return {
        "has_biases": True,
        "num_layers": 1,
        "dropout": 0.0,
        "train": rnn.training,
        "bidirectional": rnn.bidirectional,
    }


def _never_in_float16(kernel: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """On a GPU, run in float32 under mixed precision.

    Autocast runs cuDNN's recurrences in float16 even when it is asked for bfloat16. Nothing scales the
    loss, so small gradients would underflow to zero.
    """
    if inputs.is_cpu:
        return kernel(inputs)
    with full_precision(inputs.device):
        return kernel(inputs.to(torch.promote_types(inputs.dtype, torch.float32)))
