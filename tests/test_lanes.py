"""Jobs side by side, on one core each."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest
import torch

from lfan.runtime.lanes import Lanes


def test_jobs_run_at_once_on_one_core_each_and_other_threads_keep_their_cores():
    usual, together = torch.get_num_threads(), Barrier(3, timeout=30)
    torch.set_num_threads(2)
    try:
        lanes = Lanes(3)
        jobs = [lanes.submit(lambda: (together.wait(), torch.get_num_threads())) for _ in range(3)]
        assert sorted(job.result() for job in jobs) == [(0, 1), (1, 1), (2, 1)]
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(usual)


def test_only_a_few_jobs_wait_and_one_that_fails_frees_its_place():
    lanes, go = Lanes(2), Event()
    jobs = [lanes.submit(lambda: 1 / (not go.wait(30))) for _ in range(4)]
    with ThreadPoolExecutor(1) as caller:
        fifth = caller.submit(lanes.submit, int, "5")
        with pytest.raises(TimeoutError):
            fifth.result(0.1)
        go.set()
        assert fifth.result(30).result() == 5
    assert all(isinstance(job.exception(), ZeroDivisionError) for job in jobs)
