"""Any timm model: its pooled features, or the cells of its last map as cheap regions."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image, Resampling
from pydantic import Field, PositiveInt
from torch import Tensor

from lfan.features.extractors.base import Extractor, Regions, Side
from lfan.features.extractors.regions import cell_regions
from lfan.features.framing import Framing
from lfan.pretrained.hub_files import WEIGHTS, hub_folder, hub_weight_files
from lfan.pretrained.weights import PRETRAINED, RANDOM, Weights, loading, read_state_dict


class TimmImage(Extractor):
    class Config(Extractor.Config):
        model: str
        weights: Weights = PRETRAINED
        size: Side | None = None  # the input's side; None is the model's own
        cells: PositiveInt | None = Field(default=None, le=100)  # cells × cells regions, not one vector

    def __init__(self, config: Config) -> None:
        super().__init__()
        from timm.data import create_transform, resolve_model_data_config

        self.cells = config.cells
        self.stream_kind = "regions" if config.cells else "frames"
        name = config.model.removeprefix("timm/")
        remedy = (
            f"Check the name, or fetch model.safetensors from https://huggingface.co/timm/{name} "
            "on a connected machine and set `weights` to its path."
        )
        with loading(name, remedy):
            self.model = _create_model(name, config)
        self.model.to(memory_format=torch.channels_last)  # convolutions on a CPU are faster so
        preprocessing = resolve_model_data_config(self.model)
        if config.size:
            preprocessing["input_size"] = (3, config.size, config.size)
        if config.cells:
            # Without a crop, a cell of the map is the same cell of the frame.
            preprocessing.update(crop_mode="squash", crop_pct=1.0)
        self.transform = create_transform(**preprocessing)

    @classmethod
    def weight_files(cls, config: Config) -> list[Path]:
        if config.weights != PRETRAINED:
            return super().weight_files(config)
        try:
            home, weights = _published(config.model.removeprefix("timm/"))
        except RuntimeError:  # an unknown tag; loading it says so
            return []
        return hub_weight_files(home, weights) if home else []

    def prepare(self, frame: Image) -> Tensor:
        return self.transform(frame)

    def framing(self) -> Framing:
        resize, crop, *_, standardise = self.transform.transforms
        return Framing(
            size=resize.size if isinstance(resize.size, int) else tuple(resize.size)[::-1],
            crop=tuple(crop.size)[::-1],
            round_crop=True,
            resample=Resampling[resize.interpolation.name],
            mean=standardise.mean.tolist(),
            std=standardise.std.tolist(),
        )

    def forward(self, pixels: Tensor) -> Tensor | Regions:
        if self.cells is None:
            return self.model(pixels[:, 0])
        return cell_regions(self._last_map(pixels[:, 0]), self.cells)

    def _last_map(self, images: Tensor) -> Tensor:
        """[T, D, H, W], from convolutional and token models alike."""
        features = self.model.forward_features(images)
        if features.ndim == 3:
            patches = features[:, getattr(self.model, "num_prefix_tokens", 0) :]
            return patches.transpose(1, 2).unflatten(2, (math.isqrt(patches.shape[1]), -1))
        channels_last = getattr(self.model, "output_fmt", "NCHW") == "NHWC"
        return features.permute(0, 3, 1, 2) if channels_last else features


def _published(name: str) -> tuple[str | None, Sequence[str]]:
    """The Hub model or folder that has the model's weights, and the names that their file may have."""
    import timm

    if ":" in name:  # `hf-hub:` or `local-dir:`
        return name.partition(":")[2], WEIGHTS
    if not (published := timm.get_pretrained_cfg(name)):
        return None, ()
    file = published.hf_hub_filename or WEIGHTS[-1]
    return published.hf_hub_id, (file.replace("pytorch_model", "model").replace(".bin", ".safetensors"), file)


def _create_model(name: str, config: TimmImage.Config) -> Any:
    import timm

    published = timm.get_pretrained_cfg(name)
    options: dict[str, Any] = {"img_size": config.size} if published and published.fixed_input_size else {}
    # timm is only ever given local files, since it would ask the Hub about each cached one.
    home, weights = _published(name)
    if home and ":" in name:
        name = f"local-dir:{hub_folder(home, ['config.json'], () if config.weights == RANDOM else weights)}"
    elif home and published and config.weights == PRETRAINED:
        file, *_ = hub_weight_files(str(hub_folder(home, (), weights)), weights)
        options["pretrained_cfg_overlay"] = {"file": str(file), "custom_load": published.custom_load == "hf"}
    if config.weights not in (PRETRAINED, RANDOM):
        state = read_state_dict(config.weights)
        heads = published.classifier if published else None
        head = heads[0] if isinstance(heads, tuple) else heads
        classes = len(state.get(f"{head}.weight", ()))
        options |= {
            "num_classes": classes,
            "pretrained_cfg_overlay": {"state_dict": state, "num_classes": classes},
        }
    # The classifier is removed only after loading. If it differed from the checkpoint's, timm would load
    # non-strictly, and missing weights would go unnoticed.
    model: Any = timm.create_model(name, pretrained=config.weights != RANDOM, **options)
    model.reset_classifier(0)
    return model
