"""Faster R-CNN regions from detectron2. C4 models give 2048-wide features, FPN models 1024."""

from pathlib import Path
from typing import Any

import torch
from pydantic import field_validator
from torch import Tensor

from lfan.features.extractors.rcnn import RcnnRegions
from lfan.pretrained.weights import PRETRAINED, RANDOM, loading
from lfan.runtime.errors import LfanError, some_of


class Detectron2Regions(RcnnRegions):
    class Config(RcnnRegions.Config):
        model: str = "COCO-Detection/faster_rcnn_R_101_C4_3x.yaml"  # in the model zoo, or your own file

        @field_validator("model")
        @classmethod
        def _anchor_file(cls, model: str) -> str:
            return str(Path(model).absolute()) if Path(model).is_file() else model

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        try:
            from detectron2 import model_zoo
            from detectron2.config import get_cfg
            from detectron2.modeling import build_model
        except ImportError as error:
            raise LfanError(
                f"detectron2 cannot be imported ({error}). Use the environment from environment.yml, "
                "or set the stream's `type` to faster_rcnn."
            ) from error

        own_file = Path(config.model).is_file()
        if own_file and config.weights == PRETRAINED:
            raise LfanError(f"{config.model} is not in the model zoo, so set `weights` to its checkpoint.")
        with loading(
            config.model, "Name a Faster R-CNN config from detectron2's model zoo, or your own file."
        ):
            settings = get_cfg()
            file = config.model if own_file else model_zoo.get_config_file(config.model)
            settings.merge_from_file(file, allow_unsafe=False)
            settings.MODEL.DEVICE = "cpu"
            settings.MODEL.RPN.POST_NMS_TOPK_TEST = config.proposals
            self.model = build_model(settings)
            if isinstance(predictor := self.model.roi_heads.box_predictor, torch.nn.ModuleList):
                raise ValueError("cascade heads are not supported")
            predictor.register_forward_hook(self._keep_head_values)
            self.reads_bgr = settings.INPUT.FORMAT == "BGR"

        if config.weights == RANDOM:
            # Frozen norms without statistics would let the features grow past float16.
            for name, tensor in self.model.state_dict().items():
                if name.endswith(("conv3.norm.weight", "stem.conv1.norm.weight")):
                    tensor.fill_(0.1)
            return
        # detectron2's own loader unpickles freely, and only warns about missing weights.
        with self.reading_weights(config) as held:
            state = {key: torch.as_tensor(value) for key, value in held.get("model", held).items()}
            if missing := self.model.load_state_dict(state, strict=False).missing_keys:
                raise ValueError(f"the checkpoint lacks {some_of(missing)}")

    @classmethod
    def published_url(cls, config: Config) -> str | None:
        try:
            from detectron2 import model_zoo

            return model_zoo.get_checkpoint_url(config.model)
        except (ImportError, RuntimeError):  # not installed, or not in the zoo
            return None

    def _keep_head_values(self, _: Any, inputs: tuple[Tensor], outputs: tuple[Tensor, Tensor]) -> None:
        self._features, self._predictions = inputs[0].flatten(1), outputs

    def detect(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor, tuple[int, int]]:
        images = self.model.preprocess_image([{"image": image.flip(0) if self.reads_bgr else image}])
        maps = self.model.backbone(images.tensor)
        proposals, _ = self.model.proposal_generator(images, maps)
        self.model.roi_heads(images, maps, proposals)  # the hook keeps the features and predictions
        # A softmax or a sigmoid, whichever the head was trained with.
        (probabilities,) = self.model.roi_heads.box_predictor.predict_probs(self._predictions, proposals)
        objects = probabilities[:, :-1]  # the background comes last
        return self._features, proposals[0].proposal_boxes.tensor, objects, images.image_sizes[0]
