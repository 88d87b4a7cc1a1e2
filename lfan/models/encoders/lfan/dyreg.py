"""DyReg-GNN (Duta et al., 2021) on detector proposals.

M learnt regions move over the frame, pool the proposals under them, exchange messages,
and hand the result back to those proposals. c is the regions' width.
"""

import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from lfan.config.schema import PartConfig
from lfan.models.encoders.lfan.box_kernel import box_kernel
from lfan.models.encoders.lfan.messages import RegionMessages
from lfan.models.layers.masking import SetNorm, zero_padding
from lfan.models.ops.mixtures import normed_mixtures
from lfan.models.ops.recurrences import Gru
from lfan.structures import Stream

DESCRIPTOR_WIDTH = 128
MAP_CELL = 1 / 14  # DyReg's sizes are set in cells of a 14 × 14 map
MAX_LOG_SCALE = 3.0


class DyReg(nn.Module):
    class Config(PartConfig):
        grid: PositiveInt = 3  # the M regions start on a grid × grid pattern
        width: PositiveInt = 256
        rounds: PositiveInt = Field(default=3, le=100)
        dense: bool = True  # False passes the same messages through torch-geometric

    def __init__(self, config: Config, width: int) -> None:
        super().__init__()
        inner = config.width
        self.rounds = config.rounds
        self.narrow = nn.Sequential(nn.Linear(width, inner), nn.LayerNorm(inner))
        self.locate = _RegionLocator(inner, config.grid)
        self.embed_geometry = nn.Linear(4, inner)
        self.pooled_norm = SetNorm(inner)
        self.round_time = _AlongTime(inner)
        self.messages = RegionMessages(inner, config.dense)
        self.final_time = _AlongTime(inner)
        self.widen = nn.Linear(inner, width)
        self.output_norm = SetNorm(width, initial_gain=0.0)  # so the block starts as the identity

    def forward(self, regions: Stream) -> tuple[Tensor, Tensor]:
        """Proposals [B, T, N, d] to their new values [B, T, N, d], and the regions' boxes [B, T, M, 4]."""
        assert regions.boxes is not None
        proposals = self.narrow(regions.values)
        centres, half_widths = self.locate(proposals, regions.boxes, regions.mask)
        kernel = box_kernel(regions.boxes, regions.mask, centres, half_widths)  # [B, T, M, N]

        nodes = kernel @ proposals + self.embed_geometry(torch.cat([centres, half_widths], dim=-1))
        nodes = self.pooled_norm(nodes)
        for _ in range(self.rounds):
            nodes = self.messages(self.round_time(nodes))
        nodes = self.final_time(nodes)

        # Each proposal takes back from the regions in the shares in which they pooled it.
        values = regions.values + normed_mixtures(
            self.output_norm, self.widen, kernel.mT, nodes, regions.mask
        )
        return values, torch.cat([centres - half_widths, centres + half_widths], dim=-1)


class _RegionLocator(nn.Module):
    """Where each region is in each frame."""

    anchors: Tensor

    def __init__(self, width: int, grid: int) -> None:
        super().__init__()
        self.embed_box = nn.Linear(5, width)
        self.assign = nn.Linear(width, grid * grid)
        self.describe = nn.Linear(width, DESCRIPTOR_WIDTH)
        self.follow = nn.Sequential(
            nn.LayerNorm(DESCRIPTOR_WIDTH),
            _AlongTime(DESCRIPTOR_WIDTH),
            nn.LayerNorm(DESCRIPTOR_WIDTH),
            nn.Linear(DESCRIPTOR_WIDTH, 4),
        )
        self.gain = nn.Parameter(torch.zeros(4))  # so the regions start on their anchors
        steps = (torch.arange(grid) + 0.5) / grid
        self.register_buffer("anchors", torch.cartesian_prod(steps, steps).logit(), persistent=False)
        self.usual_half_width = 0.5 / grid + MAP_CELL

    def forward(self, proposals: Tensor, boxes: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """`proposals` [B, T, N, c] to centres and half-widths, each [B, T, M, 2]."""
        area = (boxes[..., 2:] - boxes[..., :2]).prod(dim=-1, keepdim=True)
        placed = proposals + self.embed_box(torch.cat([boxes, area], dim=-1))
        shares = zero_padding(self.assign(proposals).softmax(dim=-1), mask)  # [B, T, N, M]
        log_scales, shifts = (self.follow(self.describe(shares.mT @ placed)) * self.gain).chunk(2, dim=-1)
        half_widths = log_scales.clamp(-MAX_LOG_SCALE, MAX_LOG_SCALE).exp() * self.usual_half_width + MAP_CELL
        return torch.sigmoid(2 * shifts + self.anchors), half_widths


class _AlongTime(nn.Module):
    """One GRU, run for each node of [B, T, M, c]. It runs forwards, so padded frames affect nothing."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.gru = Gru(width, width)

    def forward(self, nodes: Tensor) -> Tensor:
        states = self.gru(nodes.transpose(0, 1).flatten(1, 2))
        return states.unflatten(1, (len(nodes), -1)).transpose(0, 1)
