"""What one caption costs a finished run's model, from stored features and with its own search."""

import time
from statistics import median
from typing import Any, NamedTuple

import torch
from torch.utils.flop_counter import FlopCounterMode

from lfan.data.corpus import Corpus
from lfan.io.files import read_json_as, write_json
from lfan.runs.building import restore_captioner
from lfan.runs.run import Run
from lfan.runs.saved_model import SavedModel

CLIPS = 10


class Cost(NamedTuple):
    flops: float  # in matrix products and convolutions
    milliseconds: float


def _lstm_flops(
    inputs: torch.Size, from_inputs: torch.Size, from_state: torch.Size, *_: Any, **__: Any
) -> int:
    return 2 * inputs[:-1].numel() * (from_inputs.numel() + from_state.numel())


# torch's counter doesn't know the CPU's fused LSTM.
LSTM_FLOPS = {
    torch.ops.aten.mkldnn_rnn_layer: _lstm_flops,
    torch.ops.aten.mkldnn_rnn_layer_backward: lambda *shapes, **_: 2 * _lstm_flops(*shapes),
}


def caption_cost(run: Run, corpus: Corpus) -> Cost:
    """It is saved in the run, so that a rerun of the sweep gives the same table."""
    if not run.cost.exists():
        write_json(run.cost, _measure(SavedModel.read(run.model), corpus)._asdict())
    return read_json_as(run.cost, Cost)


def _measure(saved: SavedModel, corpus: Corpus) -> Cost:
    """One clip at a time, on one CPU thread, so that rows trained on different devices can be compared."""
    captioner, search = restore_captioner(saved), saved.description.search
    captioner.network.requires_grad_(False)  # or the counter would try to follow their gradients
    videos = [corpus.reader.read(clip.store_id) for clip in corpus.splits["validation"][:CLIPS]]
    threads, seconds = torch.get_num_threads(), []
    torch.set_num_threads(1)
    try:
        with FlopCounterMode(display=False, custom_mapping=LSTM_FLOPS) as counter:
            for video in videos:
                captioner.rank([video], search)
        for video in videos:
            started = time.thread_time()  # other work on the machine adds little to it
            captioner.rank([video], search)
            seconds.append(time.thread_time() - started)
    finally:
        torch.set_num_threads(threads)
    return Cost(flops=counter.get_total_flops() / len(videos), milliseconds=1000 * median(seconds))
