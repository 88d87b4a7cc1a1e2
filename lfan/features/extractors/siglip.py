"""SigLIP and SigLIP 2 at a fixed resolution. Only the vision tower is read from the file."""

import json
from pathlib import Path

import numpy as np
import torch
from PIL.Image import Image
from safetensors import safe_open
from torch import Tensor

from lfan.features.extractors.base import Extractor
from lfan.features.extractors.int8 import quantize
from lfan.features.extractors.siglip_network import TowerShape, VisionTower
from lfan.features.framing import Framing
from lfan.pretrained.hub_files import hub_folder, hub_weight_files, loading_from_hub
from lfan.pretrained.towers import PREFIX, cached_tower, tower_file
from lfan.pretrained.weights import HubModel
from lfan.runtime.errors import LfanError

SETTINGS = ("config.json", "preprocessor_config.json")
WEIGHTS = ("model.safetensors",)


class Siglip(Extractor):
    """Each row is a frame's embedding in the space shared with text."""

    class Config(Extractor.Config):
        model: HubModel = "google/siglip2-base-patch16-224"
        int8: bool = False  # multiply in eight bits, on an x86 CPU

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.int8 = config.int8
        tower = tower_file(config.model)
        folder = hub_folder(config.model, SETTINGS, () if tower else WEIGHTS)
        with loading_from_hub(config.model):
            model, self.preprocessing = (json.loads((folder / name).read_bytes()) for name in SETTINGS)
            if model.get("model_type") != "siglip":
                raise LfanError(
                    f"{config.model} is not a fixed-resolution SigLIP model. Set its `type` to transformers."
                )
            self.shape = TowerShape(**model["vision_config"])
            with torch.device("meta"):
                self.tower = VisionTower(self.shape)
            self.tower.load_published(_vision_weights(self.weight_files(config)))

    @classmethod
    def weight_files(cls, config: Config) -> list[Path]:
        tower = cached_tower(config.model)
        return [tower] if tower else hub_weight_files(config.model, WEIGHTS)

    def placed_on(self, device: torch.device) -> None:
        if self.int8:
            self.precision = quantize(self.tower.layers, device)
            self.runs_in_lanes = self.precision == "int8"

    def prepare(self, frame: Image) -> Tensor:
        settings = self.preprocessing
        pixels = np.array(frame.resize((self.shape.image_size,) * 2, settings["resample"]), dtype=np.float32)
        pixels = (pixels * settings["rescale_factor"] - settings["image_mean"]) / settings["image_std"]
        return torch.from_numpy(pixels).permute(2, 0, 1).float()

    def framing(self) -> Framing:
        resample, mean, std = (self.preprocessing[key] for key in ("resample", "image_mean", "image_std"))
        return Framing(size=(self.shape.image_size,) * 2, resample=resample, mean=mean, std=std)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.tower(pixels[:, 0])


def _vision_weights(files: list[Path]) -> dict[str, Tensor]:
    weights: dict[str, Tensor] = {}
    for file in files:
        with safe_open(file, "pt") as held:
            names = [name for name in held.keys() if name.startswith(PREFIX)]  # noqa: SIM118
            weights |= {name.removeprefix(PREFIX): held.get_tensor(name).float() for name in names}
    if not weights:
        raise FileNotFoundError("it has no model.safetensors with a vision tower")
    return weights
