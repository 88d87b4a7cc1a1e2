"""OWL-ViT's boxes as regions, each embedded in a space shared with text (Minderer et al., 2022)."""

from typing import Any

import torch
from PIL.Image import Image
from pydantic import Field
from torch import Tensor
from torch.nn import functional as F

from lfan.features.extractors.base import Count, Regions, Side
from lfan.features.extractors.everyday_things import EVERYDAY_THINGS
from lfan.features.extractors.hub import HubExtractor, hub_loading
from lfan.features.extractors.int8 import quantize
from lfan.features.extractors.regions import pad_regions
from lfan.pretrained.hub_files import hub_folder
from lfan.pretrained.weights import HubModel
from lfan.runtime.errors import LfanError


class OwlVitRegions(HubExtractor):
    """The frame is read as the top left corner of the model's square, without the rest.

    The positions keep their published spacing so. Squeezing all of them into a small frame loses most boxes.
    """

    class Config(HubExtractor.Config):
        model: HubModel = "google/owlvit-base-patch32"
        regions: Count = 36
        long_side: Side = 384  # at most the model's own 768 pixels
        max_overlap: float = Field(default=0.7, gt=0, le=1)
        # Boxes are ranked by their best match among these. The embeddings don't depend on them.
        words: tuple[str, ...] | None = Field(default=None, min_length=1, max_length=10_000)
        int8: bool = False  # multiply in eight bits, on an x86 CPU

    stream_kind = "regions"
    queries: Tensor

    def __init__(self, config: Config) -> None:
        super().__init__(config, "AutoModelForZeroShotObjectDetection")
        if self.model.config.model_type != "owlvit":
            raise LfanError(f"{config.model} is not an OWL-ViT model. Try google/owlvit-base-patch32.")
        self.config, self.shape = config, self.model.config.vision_config
        if config.long_side > self.shape.image_size:
            raise LfanError(
                f"{config.model} reads at most {self.shape.image_size} pixels. Lower `long_side`."
            )
        self.register_buffer("queries", self._embed_words(), persistent=False)
        del self.model.owlvit.text_model

    @torch.no_grad()
    def _embed_words(self) -> Tensor:
        """[words, D]."""
        from transformers import AutoTokenizer

        folder = hub_folder(self.config.model, weights=())
        with hub_loading(self.config.model):
            tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
        words = list(self.config.words or EVERYDAY_THINGS)
        longest = self.model.config.text_config.max_position_embeddings
        tokens = tokenizer(words, padding=True, truncation=True, max_length=longest, return_tensors="pt")
        return self.model.owlvit.eval().get_text_features(**tokens).pooler_output

    def placed_on(self, device: torch.device) -> None:
        if self.config.int8:
            self.precision = quantize(self.model.owlvit.vision_model.encoder, device)

    def prepare(self, frame: Image, **settings: Any) -> Tensor:
        patch = self.shape.patch_size
        scale = self.config.long_side / max(frame.size) / patch
        width, height = (patch * max(1, round(side * scale)) for side in frame.size)
        return super().prepare(frame, size={"height": height, "width": width})

    def framing(self) -> None:
        """Its sizes are rounded to patches, and how many boxes it keeps depends on the picture."""

    def forward(self, pixels: Tensor) -> Regions:
        from torchvision.ops import box_convert, nms

        rows, columns = (side // self.shape.patch_size for side in pixels.shape[-2:])
        side = self.shape.image_size // self.shape.patch_size
        cells = torch.arange(side * side, device=pixels.device).view(side, side)[:rows, :columns].flatten()
        tokens = self._tokens(pixels[:, 0], cells)

        logits, embeddings = self.model.class_head(tokens, self.queries.expand(len(tokens), -1, -1), None)
        of_square = (self.model.box_head(tokens).float() + self.model.box_bias[cells]).sigmoid()
        boxes = box_convert(of_square, "cxcywh", "xyxy") * side / cells.new_tensor([columns, rows] * 2)
        found = []
        for values, corners, scores in zip(embeddings, boxes.clamp(0, 1), logits.amax(-1), strict=True):
            kept = nms(corners, scores.float(), self.config.max_overlap)[: self.config.regions]
            found.append((values[kept], corners[kept]))
        return pad_regions(found, self.config.regions, size=(1, 1))

    def _tokens(self, images: Tensor, cells: Tensor) -> Tensor:
        """`images` [T, 3, H, W], whose patches are these `cells` [P] of the square, to [T, P, width]."""
        tower = self.model.owlvit.vision_model
        patches = tower.embeddings.patch_embedding(images).flatten(2).mT
        tokens = torch.cat([tower.embeddings.class_embedding.expand(len(images), 1, -1), patches], dim=1)
        tokens = tokens + tower.embeddings.position_embedding(F.pad(cells + 1, (1, 0)))
        tokens = tower.encoder(inputs_embeds=tower.pre_layernorm(tokens)).last_hidden_state
        tokens = tower.post_layernorm(tokens)
        return self.model.layer_norm(tokens[:, 1:] * tokens[:, :1])
