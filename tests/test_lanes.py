"""Jobs side by side, on one core each."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier, Event

import pytest
import torch

from lfan.runtime.lanes import in_lanes


def test_jobs_run_at_once_on_one_core_each_and_other_threads_keep_their_cores():
    usual, together = torch.get_num_threads(), Barrier(3, timeout=30)
    torch.set_num_threads(2)
    try:
        jobs = [in_lanes(5, lambda: (together.wait(), torch.get_num_threads())) for _ in range(3)]
        assert sorted(job.result() for job in jobs) == [(0, 1), (1, 1), (2, 1)]
        with ThreadPoolExecutor(1) as later:
            assert torch.get_num_threads() == later.submit(torch.get_num_threads).result() == 2
    finally:
        torch.set_num_threads(usual)


def test_only_a_few_jobs_wait_and_one_that_fails_frees_its_place():
    go = Event()
    jobs = [in_lanes(2, lambda: 1 / (not go.wait(30))) for _ in range(4)]
    with ThreadPoolExecutor(1) as caller:
        fifth = caller.submit(in_lanes, 2, int, "5")
        with pytest.raises(TimeoutError):
            fifth.result(0.1)
        go.set()
        assert fifth.result(30).result() == 5
    assert all(isinstance(job.exception(), ZeroDivisionError) for job in jobs)


PROGRAM = """
import os, threading
from lfan.runtime.lanes import in_lanes

def say(word):
    print(in_lanes(2, str, word).result(20), flush=True)

say("first")
if not os.fork():
    say("forked")
    os._exit(0)
os.wait()
threading.Thread(target=lambda: (threading.main_thread().join(), say("last"))).start()
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_jobs_are_done_after_a_fork_and_after_the_main_thread_has_ended():
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], text=True)
    assert said.split() == ["first", "forked", "last"]
