"""LFAN's stages in order. Each can be switched off; with all off, this is the paper's Baseline."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from lfan.config.schema import PartConfig, Probability, chosen_from
from lfan.models.encoders.base import Encoder
from lfan.models.encoders.lfan.alignment import align_tracks
from lfan.models.encoders.lfan.bilstm import BiLstm
from lfan.models.encoders.lfan.dyreg import DyReg
from lfan.models.encoders.lfan.fusion import RelationFusion
from lfan.models.encoders.lfan.latent import Edges, LatentGraph
from lfan.models.encoders.lfan.region_graphs import RegionGat, RegionGcn
from lfan.models.encoders.lfan.track_motion import TrackMotion
from lfan.models.encoders.sequences import frame_mask
from lfan.models.layers.masking import masked_mean, zero_padding
from lfan.models.layers.positions import sinusoidal_positions
from lfan.runtime.devices import in_product_dtype
from lfan.runtime.errors import LfanError
from lfan.structures import Encoded, EncodedWidths, Memory, Stream, Streams, StreamShape

GRAPHS: dict[str, type[nn.Module]] = {"dyreg": DyReg, "gcn": RegionGcn, "gat": RegionGat}
GraphChoice = Annotated[PartConfig | None, chosen_from(GRAPHS, "dyreg")]


class LfanEncoder(Encoder):
    """Gives one memory for each frame stream, and tracks of the regions.

    Tokens are averaged within each frame to make a frame stream. So are regions that neither fusion nor
    alignment would read, or that are the only stream.
    """

    class Config(Encoder.Config):
        width: PositiveInt = 1024
        dropout: Probability = 0.3
        max_regions: PositiveInt | None = None  # read only the best of each frame
        graph: GraphChoice = Field(default={}, validate_default=True)
        fusion: bool = True
        bilstm: bool = True
        bilstm_width: PositiveInt = 1024
        positions: bool = True
        latent: bool = True
        latent_nodes: PositiveInt = 8
        alignment: bool = True
        # Departures from the paper. Each former value is its literal form.
        skips: bool = True  # a path round each stage of a branch
        position_gain: PositiveFloat | None = 0.1  # at the start; it is learnt
        latent_edges: Edges = "softmax"
        latent_residual: bool = True
        latent_centring: bool = True
        track_motion: bool = True  # alignment tells a region how it moves
        region_memory: bool = False  # the decoder reads every region too, and not only the tracks

    reads_tokens = True

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        self.config = config
        self.region_stream = _region_stream(config, streams)
        self.names = sorted(streams)
        frame_streams = [name for name in self.names if name != self.region_stream]
        regions_read = frame_streams and (config.fusion or config.alignment)
        self.branch_names = frame_streams if regions_read else self.names

        width = config.width
        # Lists, since a stream's name may be one that nn.ModuleDict reserves, such as `keys`.
        self.inputs = nn.ModuleList(
            nn.Sequential(nn.Linear(streams[name].width, width), nn.Tanh(), nn.LayerNorm(width))
            for name in self.names
        )
        self.motion = TrackMotion(width) if config.alignment and config.track_motion else None
        self.graph = GRAPHS[config.graph.type](config.graph, width) if config.graph else None
        self.branches = nn.ModuleList(_Branch(config) for _ in self.branch_names)
        self.memory_names = self.names if config.region_memory else self.branch_names
        self.widths = EncodedWidths(
            pooled=width * len(self.memory_names),
            memories=dict.fromkeys(self.memory_names, width),
            frames=width * len(self.branches),
            tracks=width if config.alignment else None,
        )

    def forward(self, streams: Streams) -> Encoded:
        projected = {
            name: self._project(layer, streams[name])
            for name, layer in zip(self.names, self.inputs, strict=True)
        }
        mask = frame_mask(projected)

        objects = tracks = moving_regions = None
        if self.region_stream:
            regions = projected[self.region_stream]
            moving = self.motion(regions) if self.motion else regions
            values, moving_regions = self.graph(moving) if self.graph else (moving.values, None)
            objects = Memory(values.flatten(1, 2), regions.mask.flatten(1, 2))
            tracks = align_tracks(regions, values) if self.config.alignment else None
            if self.region_stream in self.branch_names:
                projected[self.region_stream] = Stream(masked_mean(values, regions.mask), mask)

        frames, memories = {}, {}
        for name, branch in zip(self.branch_names, self.branches, strict=True):
            frames[name], memories[name] = branch(projected[name].values, objects, mask)
        if self.config.region_memory and self.region_stream and objects:
            memories.setdefault(self.region_stream, objects)
        return Encoded(
            pooled=torch.cat([masked_mean(each.values, each.mask) for each in memories.values()], dim=-1),
            memories=memories,
            frames=Memory(torch.cat(list(frames.values()), dim=-1), mask),
            tracks=tracks,
            moving_regions=moving_regions,
        )

    def _project(self, layer: nn.Module, stream: Stream) -> Stream:
        values, mask, boxes = stream.values, stream.mask, stream.boxes
        if boxes is not None:
            values, mask, boxes = (part[:, :, : self.config.max_regions] for part in (values, mask, boxes))
            boxes = zero_padding(boxes, mask)
        elif stream.kind == "tokens":
            values, mask = masked_mean(values, mask), mask.any(dim=2)
        values = layer(zero_padding(in_product_dtype(values), mask))
        return replace(stream, values=values, mask=mask, boxes=boxes)


class _Branch(nn.Module):
    """One frame stream's way from its projected features to its memory."""

    def __init__(self, config: LfanEncoder.Config) -> None:
        super().__init__()
        width, self.config = config.width, config
        self.fusion = RelationFusion(width) if config.fusion else None
        fused = 2 * width if config.fusion else width
        self.bilstm = BiLstm(fused, config.bilstm_width, config.dropout) if config.bilstm else None
        wide = 2 * config.bilstm_width if config.bilstm else fused
        self.narrow = nn.Linear(wide, width) if config.bilstm or config.fusion else None
        if self.narrow and config.skips:  # so the two stages start as the identity
            nn.init.zeros_(self.narrow.weight)
            nn.init.zeros_(self.narrow.bias)
        gain = config.position_gain if config.positions else None
        self.position_gain = nn.Parameter(torch.tensor([gain])) if gain else 1.0
        self.dropout = nn.Dropout(config.dropout)
        self.latent = (
            LatentGraph(
                width,
                config.latent_nodes,
                config.dropout,
                config.latent_edges,
                config.latent_residual,
                config.latent_centring,
            )
            if config.latent
            else None
        )

    def forward(self, inputs: Tensor, objects: Memory | None, mask: Tensor) -> tuple[Tensor, Memory]:
        """`inputs` [B, T, d], `objects` [B, T·N, d] and `mask` [B, T] to features [B, T, d] and a memory."""
        frames = self.fusion(inputs, objects) if self.fusion else inputs
        if self.bilstm:
            frames = self.bilstm(frames, mask)
        if self.narrow:
            frames = inputs + self.narrow(frames) if self.config.skips else self.narrow(frames)
        placed = frames = zero_padding(frames, mask)
        if self.config.positions:
            placed = frames + self.position_gain * sinusoidal_positions(frames)
        memory = Memory(self.dropout(placed), mask)
        if not self.latent:
            return frames, memory
        nodes = self.latent(memory.values, mask)
        if not self.config.skips:
            return frames, nodes
        values = torch.cat([nodes.values, memory.values], dim=1)
        return frames, Memory(values, torch.cat([nodes.mask, mask], dim=1), ends_with_frames=True)


def _region_stream(config: LfanEncoder.Config, streams: Mapping[str, StreamShape]) -> str | None:
    names = [name for name, shape in streams.items() if shape.regions]
    if len(names) > 1:
        raise LfanError(
            f"LFAN reads one stream of regions, but the recipe has {names}. Set the others to null."
        )
    if not names and (config.graph or config.fusion or config.alignment):
        raise LfanError(
            "The recipe has no stream of regions. Add one, or switch off the stages that read it: "
            "model.encoder.graph=null model.encoder.fusion=false model.encoder.alignment=false"
        )
    return names[0] if names else None
