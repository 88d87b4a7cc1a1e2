"""Any transformers image model: CLIP, DINOv2, ViT, ResNet and the like."""

from torch import Tensor

from lfan.features.extractors.hub import HubExtractor
from lfan.runtime.errors import LfanError


class TransformersImage(HubExtractor):
    """The image embedding of an image-text model; else the pooled output; else the first token."""

    def __init__(self, config: HubExtractor.Config) -> None:
        super().__init__(config)
        if self.model.config.model_type == "xclip":
            raise LfanError(f"{config.model} reads groups of frames. Set its stream's `type` to xclip.")

    def forward(self, pixels: Tensor) -> Tensor:
        encode = getattr(self.model, "get_image_features", self.model)
        output = encode(pixel_values=pixels[:, 0])
        pooled = getattr(output, "pooler_output", None)
        return output.last_hidden_state[:, 0] if pooled is None else pooled.flatten(1)
