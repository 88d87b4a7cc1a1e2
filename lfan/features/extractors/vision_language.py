"""The vision tower of a transformers model that chats about pictures, and what its decoder shares with it."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from lfan.features.extractors.base import Extractor, Side
from lfan.features.extractors.hub import NO_CODE, hub_loading
from lfan.features.extractors.hub_files import hub_folder, hub_weight_files
from lfan.features.extractors.weights import HubModel
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.quiet import quiet_transformers

SMALL_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
WEIGHTS = ("model.safetensors",)
ANY_SIZE = 448  # for a family that takes pictures as they come


class VisionLanguageTower(Extractor):
    """A row is a frame's tokens, as the model's own language model reads them."""

    class Config(Extractor.Config):
        model: HubModel = SMALL_MODEL
        size: Side | None = None  # frames are stretched to this square, or else to the model's own

    stream_kind = "tokens"
    rows_per_pass = 1

    def __init__(self, config: Config) -> None:
        super().__init__()
        folder = hub_folder(config.model, weights=WEIGHTS)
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
            # Qwen3-VL gives further tokens to its language model's first layers. They lie side by side.
            layers = [seen.pooler_output, *getattr(seen, "deepstack_features", ())]
            return torch.cat([each[0].flatten(0, -2) for each in layers], dim=-1)[None]


class Chat:
    """A model's processor, held to pictures of one size."""

    def __init__(self, name: str, folder: Path, size: int | None = None) -> None:
        from transformers import AutoConfig, AutoProcessor

        self.name = name
        with hub_loading(name):
            self.processor: Any = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            self.settings: Any = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        with as_captioner(name):
            if not (hasattr(self.processor, "image_processor") and self.processor.chat_template):
                raise ValueError("it has no chat template for pictures")
            own = getattr(self.settings.vision_config, "image_size", None)
            self.size = size or (own if isinstance(own, int) else ANY_SIZE)
        # SmolVLM would also cut each frame into a dozen tiles, which it does not do with a video's.
        if hasattr(pictures := self.processor.image_processor, "do_image_splitting"):
            pictures.do_image_splitting = False
        if hasattr(pictures, "max_image_size"):
            pictures.size, pictures.max_image_size = ({"longest_edge": self.size} for _ in range(2))

    def blank(self) -> Image.Image:
        return Image.new("RGB", (self.size, self.size))

    def picture(self, frame: Image.Image) -> dict[str, Any]:
        square = frame.resize((self.size, self.size), Image.Resampling.LANCZOS)
        return dict(self.processor.image_processor([square], return_tensors="pt"))

    def question(self, prompt: str, pictures: int) -> dict[str, Any]:
        """The model's inputs for a chat that is ready for the answer, without the pixels."""
        content = [*[{"type": "image", "image": self.blank()}] * pictures, {"type": "text", "text": prompt}]
        # In one step, since only then is no start token added to a template's own.
        inputs = self.processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        )
        return {key: it for key, it in inputs.items() if not key.startswith(("pixel_", "attention_mask"))}

    def lead(self) -> str:
        """What the template puts between the question and the answer's first word: a space, or nothing."""
        chat = [{"role": it, "content": [{"type": "text", "text": it * 2}]} for it in ("user", "assistant")]
        asked = self.processor.apply_chat_template(chat[:1], add_generation_prompt=True)
        return " " * self.processor.apply_chat_template(chat).startswith(f"{asked} assistant")


def load_whole(name: str, folder: Path) -> Any:
    """In the type that it was published in, so the weights stay on the disk until they are used."""
    from transformers import AutoModelForImageTextToText

    with hub_loading(name):
        model, report = AutoModelForImageTextToText.from_pretrained(
            folder, dtype="auto", output_loading_info=True, **NO_CODE
        )
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"the checkpoint lacks {some_of(missing)}")
    return model


def drop(model: torch.nn.Module, part: torch.nn.Module) -> None:
    """Let go of a part that only the model's other half needs."""
    for name, child in model.named_children():
        if child is part:
            setattr(model, name, torch.nn.Identity())


@contextmanager
def as_captioner(name: str) -> Iterator[None]:
    try:
        with quiet_transformers():
            yield
    except (LfanError, torch.OutOfMemoryError):
        raise
    except Exception as error:  # each family fails in its own way
        raise LfanError(
            f"{name} cannot caption videos ({' '.join(str(error).split())[:300]}). Name a vision-language "
            f"model that chats about several pictures, such as {SMALL_MODEL}."
        ) from error
