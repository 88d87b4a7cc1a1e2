"""Getting an epoch's batches to the device in time."""

from collections.abc import Iterator

import torch
from torch.utils.data import DataLoader

from lfan.data.batches import Batch, Plan, TrainingBatches
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.prefetch import one_ahead
from lfan.runtime.progress import track


def load_batches(
    batches: TrainingBatches,
    plan: Plan,
    workers: int,
    device: torch.device,
    description: str,
) -> Iterator[Batch]:
    """This process's share of each batch of `plan`."""
    if (smallest := min(map(len, plan))) < processes.count():
        raise LfanError(
            f"{processes.count()} processes cannot share a batch of {smallest}. "
            "Start fewer processes or, if there are more training videos, raise training.videos_per_batch."
        )
    shares, on_gpu = [processes.own_share(groups) for groups in plan], device.type == "cuda"
    loaded: Iterator[Batch | LfanError] = iter(
        DataLoader(batches, batch_size=None, sampler=shares, num_workers=workers, pin_memory=on_gpu)
    )
    # Workers read ahead by themselves. On the CPU, a thread would only take a core from the model.
    if on_gpu and not workers:
        loaded = _in_a_thread(loaded, len(plan), torch.cuda.current_device())
    for _, batch in zip(track(plan, description), loaded, strict=True):
        if isinstance(batch, LfanError):
            raise batch
        processes.wait()
        yield batch.to(device)


def _in_a_thread(loaded: Iterator[Batch | LfanError], count: int, gpu: int) -> Iterator[Batch | LfanError]:
    def fetch(_: int) -> Batch | LfanError:
        with torch.cuda.device(gpu):  # a new thread would pin memory for GPU 0
            return next(loaded)

    return (fetched.result() for fetched in one_ahead(fetch, range(count)))
