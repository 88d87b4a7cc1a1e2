"""X-CLIP: CLIP whose frames attend to each other, so that a row carries motion too."""

import torch
from torch import Tensor

from lfan.features.extractors.hub import HubExtractor
from lfan.features.extractors.int8 import quantize
from lfan.pretrained.weights import HubModel
from lfan.runtime.errors import LfanError


class XClip(HubExtractor):
    """Each row is a frame's embedding in the space shared with text."""

    class Config(HubExtractor.Config):
        model: HubModel = "microsoft/xclip-base-patch32"
        # Multiply in eight bits, on an x86 CPU. A default of False would change saved models' digests.
        int8: bool | None = None

    rows_per_pass = None

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        if self.model.config.model_type != "xclip":
            raise LfanError(f"{config.model} is not an X-CLIP model. Set its `type` to transformers.")
        self.int8 = config.int8
        del self.model.text_model

    def placed_on(self, device: torch.device) -> None:
        if self.int8:
            self.precision = quantize(self.model.vision_model.encoder, device)

    def groups(self, rows: int) -> list[list[int]]:
        return _interleaved(rows, self.model.config.vision_config.num_frames)

    def forward(self, pixels: Tensor) -> Tensor:
        """[T, 1, 3, H, W] to [T, D]. The vision model takes a fixed number of frames, so it runs on groups.

        The groups are interleaved, so that each spans the whole video as X-CLIP's training clips do.
        With 16 frames, one group has the even frames and the other the odd ones.
        """
        frames, group_size = len(pixels), self.model.config.vision_config.num_frames
        if group_size % frames == 0:
            # The tower has no code for time, so repeating every frame equally often would change no row.
            group_size = frames
        for layer in self.model.vision_model.encoder.layers:
            layer.num_frames = group_size
        rows: dict[int, Tensor] = {}
        for members in _interleaved(frames, group_size):
            pooled = self.model.vision_model(pixel_values=pixels[members, 0]).pooler_output
            rows.update(zip(members, self.model.visual_projection(pooled), strict=True))
        return torch.stack([rows[frame] for frame in range(frames)])


def _interleaved(frames: int, group_size: int) -> list[list[int]]:
    """When the count doesn't divide, some frames fill two slots."""
    groups = -(-frames // group_size)
    slots = groups * group_size
    return [[slot * frames // slots for slot in range(group, slots, groups)] for group in range(groups)]
