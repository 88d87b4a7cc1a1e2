"""Object alignment (ORG-TRL, Zhang et al., 2020): proposals of different frames, ordered into tracks."""

import torch
from torch import Tensor

from lfan.models.ops.rows import take_rows
from lfan.structures import Stream, Tracks


def align_tracks(regions: Stream, values: Tensor) -> Tracks:
    """Give each proposal of the first frame that has any its most similar proposal in every frame.

    Similarity is that of `regions` [B, T, N, d], from before the graph. The tracks carry `values`
    [B, T, N, d], from after it. Several tracks may share a proposal.
    """
    assert regions.boxes is not None
    videos, frames, slots = (torch.arange(size, device=values.device) for size in regions.mask.shape)
    has_regions = regions.mask.any(dim=2)
    anchor = has_regions.int().argmax(dim=1)

    proposals = regions.values.detach()
    products = (proposals.flatten(1, 2) @ proposals[videos, anchor].mT).unflatten(1, proposals.shape[1:3])
    # [B, T, frame's N, anchor's N]. Dividing by the anchor's length too would not change its best match.
    similarity = products / proposals.norm(dim=-1, keepdim=True).clamp(min=1e-12)
    match = similarity.masked_fill(~regions.mask[..., None], -torch.inf).argmax(dim=2)
    match = torch.where((frames == anchor[:, None])[..., None], slots, match)

    mask = regions.mask[videos, anchor][:, None] & has_regions[..., None]
    values, boxes = (
        take_rows(part, match).masked_fill_(~mask[..., None], 0) for part in (values, regions.boxes)
    )
    return Tracks(values, mask, boxes)
