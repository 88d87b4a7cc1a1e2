"""Look inside trained LFAN encoders, on their validation clips.

    python benchmarks/quality/latent_nodes.py RUN [RUN ...]

For each branch, it prints the mean cosine between one clip's latent nodes, and between its frames for
comparison; and the size of the position code over that of the frame features.
"""

import sys
from pathlib import Path

import torch
from torch.nn import functional as F

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.data.batches import stack_videos, to_device
from lfan.evaluation.opening import Setup, open_dataset
from lfan.models.layers.positions import sinusoidal_positions


def mean_cosine(rows: torch.Tensor) -> float:
    """Between different rows of each clip [B, K, d]."""
    unit, count = F.normalize(rows, dim=-1), rows.shape[1]
    return float((unit @ unit.mT)[:, ~torch.eye(count, dtype=torch.bool)].mean())


for run in sys.argv[1:]:
    network, folder = Checkpoint.read(Path(run)).network(), Run(Path(run))
    dataset = open_dataset(folder, Setup.of_run(folder).data, ["validation"])
    videos = stack_videos([dataset.reader.read(clip.store_id) for clip in dataset.splits["validation"]])
    with torch.no_grad():
        encoded, encoder = network.encode(to_device(videos, network.device)), network.encoder
        of_branches = encoded.frames.values.split(encoder.config.width, dim=-1)
        for name, branch, frames in zip(encoder.branch_names, encoder.branches, of_branches, strict=True):
            nodes = encoded.memories[name].values[:, : encoder.config.latent_nodes]
            code = branch.position_gain * sinusoidal_positions(frames)
            print(
                f"{run}, {name}: nodes {mean_cosine(nodes):.3f}, frames {mean_cosine(frames):.3f}, "
                f"position code {float((code.square().mean() / frames.square().mean()).sqrt()):.2f}"
            )
