"""The gates of an LSTM and a GRU, in torch's order. They take the products [..., gates·H] ready made."""

from torch import Tensor


def lstm_update(from_inputs: Tensor, from_state: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
    """The new output and memory, each [..., H]."""
    write, keep, candidate, read = (from_inputs + from_state).chunk(4, dim=-1)
    memory = keep.sigmoid() * memory + write.sigmoid() * candidate.tanh()
    return read.sigmoid() * memory.tanh(), memory


def gru_update(from_inputs: Tensor, from_state: Tensor, output: Tensor) -> tuple[Tensor]:
    """The new output [..., H], which is the whole state."""
    sizes = [2 * output.shape[-1], output.shape[-1]]
    (gates, new), (state_gates, recalled) = (part.split(sizes, dim=-1) for part in (from_inputs, from_state))
    recall, keep = (gates + state_gates).sigmoid().chunk(2, dim=-1)
    return ((new + recall * recalled).tanh().lerp(output, keep),)
