"""Faster R-CNN regions from torchvision. Features are the box head's: 1024 wide."""

from pathlib import Path
from typing import Literal

import torch
from torch import Tensor

from lfan.features.extractors.rcnn import RcnnRegions
from lfan.pretrained.weights import RANDOM


class TorchvisionRegions(RcnnRegions):
    class Config(RcnnRegions.Config):
        model: Literal[
            "fasterrcnn_resnet50_fpn", "fasterrcnn_resnet50_fpn_v2", "fasterrcnn_mobilenet_v3_large_fpn"
        ] = "fasterrcnn_resnet50_fpn"

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        from torchvision.models import get_model

        self.model = get_model(
            config.model,
            weights=None,
            weights_backbone=None,
            min_size=config.short_side,
            max_size=self.long_side,
            rpn_post_nms_top_n_test=config.proposals,
        )
        if config.weights == RANDOM:
            return
        with self.reading_weights(config) as state:
            self.model.load_state_dict(state)
        if config.model == "fasterrcnn_resnet50_fpn":
            # torchvision does the same for this model's weights, which were trained without an epsilon.
            for module in self.model.modules():
                if isinstance(module, torch.nn.BatchNorm2d):
                    module.eps = torch.finfo(torch.float32).tiny

    @classmethod
    def published_url(cls, config: Config) -> str:
        from torchvision.models import get_model_weights

        return get_model_weights(config.model)["COCO_V1"].url

    @classmethod
    def published_sha256(cls, config: Config) -> str:
        """torchvision ends a file's name with the first digits, and checks them likewise."""
        return Path(cls.published_url(config)).stem.rpartition("-")[2]

    def detect(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, tuple[int, int]]:
        images, _ = self.model.transform([image / 255])
        maps = self.model.backbone(images.tensors)
        # torchvision decodes boxes in the network's precision, and bfloat16 would move them by pixels.
        with torch.autocast(image.device.type, enabled=False):
            maps = {level: values.float() for level, values in maps.items()}
            proposals, _ = self.model.rpn(images, maps)
        heads = self.model.roi_heads
        features = heads.box_head(heads.box_roi_pool(maps, proposals, images.image_sizes))
        logits, _ = heads.box_predictor(features)
        objects = logits.softmax(dim=1)[:, 1:]  # the background comes first
        return features, proposals[0], objects, images.image_sizes[0]
