"""Freed memory is kept within `reusing_memory`, and only there."""

import platform
import subprocess
import sys

import pytest

# In a process of its own, whose heap has no holes from other tests.
PROGRAM = """
import psutil, torch
from lfan.runtime.memory import reusing_memory

def show_kept():
    torch.ones(2**25)  # 128 MiB, freed at once
    print((psutil.Process().memory_info().rss - start) // 2**20)

start = psutil.Process().memory_info().rss
show_kept()
with reusing_memory():
    with reusing_memory():
        pass
    show_kept()
show_kept()
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_freed_memory_stays_until_the_outermost_block_ends():
    output = subprocess.run([sys.executable, "-c", PROGRAM], check=True, capture_output=True).stdout
    before, within, after = map(int, output.split())
    assert max(before, after) < 32
    assert within >= 128
