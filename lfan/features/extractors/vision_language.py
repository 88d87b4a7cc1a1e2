"""The vision tower of a transformers model that chats about pictures."""

import inspect
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from lfan.features.extractors.base import Extractor, Side
from lfan.pretrained.chats import SMALL_MODEL, WEIGHTS, Chat, as_captioner, drop, load_whole, local_folder
from lfan.pretrained.hub_files import hub_weight_files
from lfan.pretrained.weights import HubModel


class VisionLanguageTower(Extractor):
    """A row is a frame's tokens, as the model's own language model reads them."""

    class Config(Extractor.Config):
        model: HubModel = SMALL_MODEL
        size: Side | None = None  # frames are stretched to this square, or else to the model's own

    stream_kind = "tokens"
    rows_per_pass = 1

    def __init__(self, config: Config) -> None:
        super().__init__()
        folder = local_folder(config.model)
        self.chat = Chat(config.model, folder, config.size)
        with as_captioner(config.model):
            self.model = load_whole(config.model, folder).base_model
            drop(self.model, self.model.get_decoder())
            self.model.float()
            wanted = inspect.signature(self.model.get_image_features).parameters
            # Every frame has one size, so all that describes it but its pixels is constant.
            self.layout = {
                key: it
                for key, it in self.chat.picture(self.chat.blank()).items()
                if key in wanted and key != "pixel_values"
            }

    @classmethod
    def weight_files(cls, config: Config) -> list[Path]:
        return hub_weight_files(config.model, WEIGHTS)

    def prepare(self, frame: Image.Image) -> Tensor:
        return self.chat.picture(frame)["pixel_values"]

    def forward(self, pixels: Tensor) -> Tensor:
        layout = {key: it.to(pixels.device) if torch.is_tensor(it) else it for key, it in self.layout.items()}
        with as_captioner(self.chat.name):
            seen = self.model.get_image_features(pixel_values=pixels[0, 0], **layout, return_dict=True)
            layers = [seen.pooler_output, *getattr(seen, "deepstack_features", ())]
            return torch.cat([each[0].flatten(0, -2) for each in layers], dim=-1)[None]
