"""DETR's most confident queries as regions."""

from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from torch import Tensor

from lfan.features.extractors.base import Count, Regions, Side
from lfan.features.extractors.hub import HubExtractor
from lfan.features.extractors.regions import pad_regions
from lfan.features.framing import Framing
from lfan.io.files import read_json
from lfan.pretrained.weights import HubModel
from lfan.runtime.errors import LfanError


class DetrRegions(HubExtractor):
    class Config(HubExtractor.Config):
        model: HubModel = "facebook/detr-resnet-50"
        regions: Count = 36
        short_side: Side | None = None  # None is the model's own: 800 pixels

    stream_kind = "regions"
    rows_per_pass = 4

    def __init__(self, config: Config) -> None:
        super().__init__(config, "AutoModelForObjectDetection")
        self.config = config
        self.model.to(memory_format=torch.channels_last)

    def _read_shape(self, folder: Path) -> Any:
        from transformers import DetrConfig

        if (shape := read_json(folder / "config.json")).get("model_type") != "detr":
            raise LfanError(f"{folder} is not a DETR model. Try facebook/detr-resnet-50.")
        if (
            shape.get("use_timm_backbone")
            and shape.get("backbone_kwargs")
            and not shape.get("backbone_config")
        ):
            # transformers would first ask the Hub, with no timeout, whether it has a model of that name.
            backbone = {"model_type": "timm_backbone", "backbone": shape.pop("backbone")}
            shape["backbone_config"] = backbone | shape.pop("backbone_kwargs")
        return DetrConfig.from_dict(shape)

    def prepare(self, frame: Image, **settings: Any) -> Tensor:
        if side := self.config.short_side:
            settings["size"] = {"shortest_edge": side, "longest_edge": side * 1333 // 800}
        return super().prepare(frame, **settings)

    def framing(self) -> Framing | None:
        framing, side = super().framing(), self.config.short_side
        sizes = {"size": side, "longest": side * 1333 // 800} if side else {}
        return framing and framing.model_copy(update=sizes)

    def forward(self, pixels: Tensor) -> Regions:
        from torchvision.ops import box_convert

        output = self.model(pixel_values=pixels[:, 0].contiguous(memory_format=torch.channels_last))
        confidence = 1 - output.logits.softmax(dim=-1)[..., -1]  # the last class is "no object"
        stable = {} if torch.compiler.is_exporting() else {"stable": True}  # ONNX has no other sort
        best = confidence.argsort(dim=1, descending=True, **stable)[:, : self.config.regions]
        boxes = box_convert(output.pred_boxes, "cxcywh", "xyxy")
        found = [(output.last_hidden_state[t, kept], boxes[t, kept]) for t, kept in enumerate(best)]
        return pad_regions(found, self.config.regions, size=(1, 1))
