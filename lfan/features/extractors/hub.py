"""Models and their preprocessing from transformers."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from PIL.Image import Image
from torch import Tensor

from lfan.features.extractors.base import Extractor
from lfan.features.extractors.weights import RANDOM, HubModel, hub_weight_files, loading_from_hub
from lfan.runtime.errors import some_of
from lfan.runtime.quiet import quiet_transformers

# A model's config can name code in two ways: as its own classes, and as a Hub kernel for its attention.
NO_CODE: dict[str, Any] = {"trust_remote_code": False, "attn_implementation": None}


class HubExtractor(Extractor):
    class Config(Extractor.Config):
        model: HubModel
        weights: Literal["pretrained", "random"] = "pretrained"

    def __init__(self, config: Config, auto_class: str = "AutoModel") -> None:
        super().__init__()
        import transformers

        model_class = getattr(transformers, auto_class)
        with hub_loading(config.model):
            self.processor = transformers.AutoImageProcessor.from_pretrained(
                config.model, trust_remote_code=False
            )
            if config.weights == RANDOM:
                shape = transformers.AutoConfig.from_pretrained(config.model, trust_remote_code=False)
                self.model = model_class.from_config(shape, **NO_CODE).float()
                return
            self.model, report = model_class.from_pretrained(
                config.model, dtype="float32", output_loading_info=True, **NO_CODE
            )
            # Classifiers such as ViT are published without a pooler, which then must not be used.
            missing = sorted(key for key in report["missing_keys"] if not key.startswith("pooler."))
            if missing:
                raise ValueError(f"the checkpoint lacks {some_of(missing)}")
            if report["missing_keys"]:
                self.model.pooler = None

    @classmethod
    def _published_files(cls, config: Config) -> list[Path]:
        return hub_weight_files(config.model)

    def prepare(self, frame: Image, **settings: Any) -> Tensor:
        pixels = self.processor(frame, return_tensors="pt", **settings)["pixel_values"]
        return pixels.reshape(pixels.shape[-3:])


@contextmanager
def hub_loading(model: str) -> Iterator[None]:
    with quiet_transformers(), loading_from_hub(model):
        yield
