"""Models and their preprocessing from transformers: CLIP, DINOv2, ViT, ResNet and the like."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from PIL.Image import Image
from torch import Tensor

from lfan.features.extractors.base import Extractor
from lfan.features.framing import Framing
from lfan.pretrained.hub_files import (
    IMAGE_SETTINGS,
    NO_CODE,
    WEIGHTS,
    hub_folder,
    hub_weight_files,
    loading_from_hub,
)
from lfan.pretrained.weights import RANDOM, HubModel
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.quiet import quiet_transformers


class HubExtractor(Extractor):
    class Config(Extractor.Config):
        model: HubModel
        weights: Literal["pretrained", "random"] = "pretrained"

    def __init__(self, config: Config, auto_class: str = "AutoModel") -> None:
        super().__init__()
        import transformers

        model_class = getattr(transformers, auto_class)
        folder = hub_folder(config.model, IMAGE_SETTINGS, () if config.weights == RANDOM else WEIGHTS)
        with hub_loading(config.model):
            self.processor = transformers.AutoImageProcessor.from_pretrained(folder, trust_remote_code=False)
            shape = self._read_shape(folder)
            if config.weights == RANDOM:
                self.model = model_class.from_config(shape, **NO_CODE).float()
                return
            self.model, report = model_class.from_pretrained(
                folder, config=shape, dtype="float32", output_loading_info=True, **NO_CODE
            )
            # Classifiers such as ViT are published without a pooler, which then must not be used.
            missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
            if missing:
                raise ValueError(f"the checkpoint lacks {some_of(missing)}")
            if report["missing_keys"]:
                self.model.pooler = None

    def _read_shape(self, folder: Path) -> Any:
        from transformers import AutoConfig

        return AutoConfig.from_pretrained(folder, trust_remote_code=False)

    @classmethod
    def weight_files(cls, config: Config) -> list[Path]:
        return [] if config.weights == RANDOM else hub_weight_files(config.model)

    def prepare(self, frame: Image, **settings: Any) -> Tensor:
        pixels = self.processor(frame, return_tensors="pt", **settings)["pixel_values"]
        return pixels.reshape(pixels.shape[-3:])

    def framing(self) -> Framing | None:
        own = self.processor
        size, crop = (dict(getattr(own, key, None) or {}) for key in ("size", "crop_size"))
        return Framing(
            size=size.get("shortest_edge") or (size["width"], size["height"]),
            longest=size.get("longest_edge"),
            crop=(crop["width"], crop["height"]) if getattr(own, "do_center_crop", False) else None,
            resample=own.resample,
            mean=own.image_mean,
            std=own.image_std,
        )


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


@contextmanager
def hub_loading(model: str) -> Iterator[None]:
    with quiet_transformers(), loading_from_hub(model):
        yield
