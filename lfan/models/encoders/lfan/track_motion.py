"""Where each proposal is and how it moves. The paper's tracks carry appearance alone."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.layers.masking import zero_padding
from lfan.structures import Stream

HIDDEN_WIDTH = 64
USUAL_STEP = 0.1  # of the frame's side, from one sampled frame to the next


class TrackMotion(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        last = nn.Linear(HIDDEN_WIDTH, width)
        nn.init.zeros_(last.weight)  # so the stage starts as the identity
        nn.init.zeros_(last.bias)
        self.embed = nn.Sequential(nn.Linear(8, HIDDEN_WIDTH), nn.GELU(), last)

    def forward(self, regions: Stream) -> Stream:
        """Adds to each proposal [B, T, N, d] an embedding of its box and of its steps in and out."""
        assert regions.boxes is not None
        boxes = 2 * regions.boxes - 1
        motion = self.embed(torch.cat([boxes, (steps_of(regions) / USUAL_STEP).asinh()], dim=-1))
        return Stream(regions.values + zero_padding(motion, regions.mask), regions.mask, regions.boxes)


def steps_of(regions: Stream) -> Tensor:
    """[B, T, N, 4]: (x, y) from the most similar proposal of the frame before, and to that of the next.

    A step is zero where the other frame has no proposal.
    """
    assert regions.boxes is not None
    looks, mask = regions.values.detach(), regions.mask
    centres = (regions.boxes[..., :2] + regions.boxes[..., 2:]) / 2
    # Slicing each video would copy it, so all frames are paired and the pairs across videos dropped.
    frames, lengths = looks.flatten(0, 1), looks.norm(dim=-1).clamp(min=1e-12)
    products = F.pad(frames[:-1] @ frames[1:].mT, (0, 0, 0, 0, 0, 1)).unflatten(0, looks.shape[:2])[:, :-1]
    similarity = products / lengths[:, :-1, :, None] / lengths[:, 1:, None]  # [B, T - 1, earlier N, later N]

    def towards(others: slice, own: slice, similarity: Tensor) -> Tensor:
        match = similarity.masked_fill(~mask[:, others, None], -torch.inf).argmax(dim=-1, keepdim=True)
        step = centres[:, others].gather(2, match.expand(-1, -1, -1, 2)) - centres[:, own]
        return zero_padding(step, mask[:, own] & mask[:, others].any(dim=-1, keepdim=True))

    earlier, later = slice(None, -1), slice(1, None)
    arriving = F.pad(-towards(earlier, later, similarity.mT), (0, 0, 0, 0, 1, 0))
    leaving = F.pad(towards(later, earlier, similarity), (0, 0, 0, 0, 0, 1))
    return torch.cat([arriving, leaving], dim=-1)
