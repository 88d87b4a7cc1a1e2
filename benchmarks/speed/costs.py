"""Where one piece of work spends its arithmetic and its time."""

from collections import Counter

from torch.profiler import ProfilerActivity, profile
from torch.utils.flop_counter import FlopCounterMode

from lfan.sweeps.cost import LSTM_FLOPS

from .work import Work


def flops_each(work: Work) -> float:
    """In matrix products and convolutions, for each caption or clip."""
    with FlopCounterMode(display=False, custom_mapping=LSTM_FLOPS) as counter:
        count = work()
    return counter.get_total_flops() / count


def time_by_operator(work: Work) -> dict[str, float]:
    """The ten largest shares of the host's time."""
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        work()
    times = Counter({event.key: event.self_cpu_time_total for event in profiler.key_averages()})
    return {name: round(time / times.total(), 3) for name, time in times.most_common(10)}
