"""torch-geometric takes seconds to import, so only the parts that use it may load it."""

import subprocess
import sys

PROGRAM = """
import sys

import torch

from lfan.models.encoders import ENCODERS
from lfan.structures import Stream, StreamShape

shapes = {"regions": StreamShape(6, "regions")}
streams = {"regions": Stream(torch.randn(2, 3, 4, 6), torch.ones(2, 3, 4).bool(), torch.rand(2, 3, 4, 4))}
configs = {name: ENCODERS[name].Config(type=name, width=8, bilstm_width=4) for name in ("lfan", "gcn", "gat")}
for name in ("lfan", "gcn"):
    ENCODERS[name](configs[name], shapes)(streams)
    print(name, "torch_geometric" in sys.modules)
"""


def test_torch_geometric_is_imported_only_when_a_part_that_needs_it_is_built():
    result = subprocess.run([sys.executable, "-c", PROGRAM], check=True, capture_output=True, text=True)
    assert result.stdout.splitlines() == ["lfan False", "gcn True"]
