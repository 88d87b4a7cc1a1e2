"""What one side of a benchmark is given, and what it returns."""

from collections.abc import Callable
from typing import NamedTuple

import torch

from lfan.text.vocabulary import Vocabulary

PAD, START, END, UNKNOWN = Vocabulary.special_ids

Work = Callable[[], int]  # does some, and says how many units


class Setting(NamedTuple):
    device: torch.device
    bfloat16: bool
    seconds: float
    reuses_memory: bool = False  # as training and evaluation do
    fast_products: bool = False  # likewise
    videos: int = 32  # in a model's batch
    same_batch: bool = False  # give a model the same caption lengths every time
