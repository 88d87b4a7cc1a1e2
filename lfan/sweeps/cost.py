"""What one caption costs a finished run's model, from stored features and with its own search."""

import time
from statistics import median
from typing import Any, NamedTuple

import torch
from torch import Size
from torch.utils.flop_counter import FlopCounterMode

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.data.manifest import Dataset
from lfan.decoding.config import SearchConfig
from lfan.io.files import read_json_as, write_json
from lfan.kinds import Network

CLIPS = 10


class Cost(NamedTuple):
    flops: float  # in matrix products and convolutions
    milliseconds: float


def _lstm_flops(inputs: Size, from_inputs: Size, from_state: Size, *_: Any, **__: Any) -> int:
    return 2 * inputs[:-1].numel() * (from_inputs.numel() + from_state.numel())


# torch's counter doesn't know the CPU's fused LSTM.
LSTM_FLOPS = {
    torch.ops.aten.mkldnn_rnn_layer: _lstm_flops,
    torch.ops.aten.mkldnn_rnn_layer_backward: lambda *shapes, **_: 2 * _lstm_flops(*shapes),
}


def caption_cost(run: Run, dataset: Dataset) -> Cost:
    """One clip at a time, on one CPU thread, so that rows trained on different devices can be compared."""
    if run.cost.exists():  # so that a rerun of the sweep gives the same table
        return read_json_as(run.cost, Cost)
    saved = Checkpoint.read(run.model)
    cost = measure_cost(saved.network(), saved.description.search, dataset)
    write_json(run.cost, cost._asdict())
    return cost


def measure_cost(network: Network, search: SearchConfig, dataset: Dataset) -> Cost:
    network.requires_grad_(False)  # or the counter would try to follow their gradients
    videos = [dataset.reader.read(clip.store_id) for clip in dataset.splits["validation"][:CLIPS]]
    threads, seconds = torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        with FlopCounterMode(display=False, custom_mapping=LSTM_FLOPS) as counter:
            for video in videos:
                network.rank([video], search)
        for video in videos:
            started = time.thread_time()  # other work on the machine adds little to it
            network.rank([video], search)
            seconds.append(time.thread_time() - started)
    finally:
        torch.set_num_threads(threads)
    return Cost(flops=counter.get_total_flops() / len(videos), milliseconds=1000 * median(seconds))
