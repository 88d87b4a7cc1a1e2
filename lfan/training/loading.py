"""Getting an epoch's batches to the device in time."""

from collections.abc import Iterator
from itertools import islice

import torch
from torch.utils.data import DataLoader

from lfan.data.batches import Batch, Plan, TrainingBatches
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.prefetch import one_ahead
from lfan.training.config import TrainingConfig


def load_batches(
    batches: TrainingBatches, plan: Plan, config: TrainingConfig, device: torch.device
) -> Iterator[list[Batch]]:
    """This process's share of each batch of `plan`, in micro-batches.

    The loader draws from torch's generator once, during this call and not while it is iterated.
    """
    if plan and (smallest := min(map(len, plan))) < processes.count():
        raise LfanError(
            f"{processes.count()} processes cannot share a batch of {smallest}. "
            "Start fewer processes or, if there are more training videos, raise training.videos_per_batch."
        )
    # Every process makes the same number of passes, since a pass may exchange tensors.
    counts = [min(config.micro_batches, len(groups) // processes.count()) for groups in plan]
    parts = [
        processes.own_share(groups)[first::count]
        for groups, count in zip(plan, counts, strict=True)
        for first in range(count)
    ]
    on_gpu = device.type == "cuda"
    loaded: Iterator[Batch | LfanError] = iter(
        DataLoader(batches, batch_size=None, sampler=parts, num_workers=config.workers, pin_memory=on_gpu)
    )
    # Workers read ahead by themselves. On the CPU, a thread would only take a core from the model.
    if on_gpu and not config.workers:
        loaded = _in_a_thread(loaded, len(parts), torch.cuda.current_device())
    return ([_checked(part).to(device) for part in islice(loaded, count)] for count in counts)


def _checked(batch: Batch | LfanError) -> Batch:
    if isinstance(batch, LfanError):
        raise batch
    return batch


def _in_a_thread(loaded: Iterator[Batch | LfanError], count: int, gpu: int) -> Iterator[Batch | LfanError]:
    def fetch(_: int) -> Batch | LfanError:
        with torch.cuda.device(gpu):  # a new thread would pin memory for GPU 0
            return next(loaded)

    return (fetched.result() for fetched in one_ahead(fetch, range(count)))
