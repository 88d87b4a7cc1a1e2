"""Loading a transformers model that chats about pictures. Its extractor and its decoder each take a half."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from lfan.pretrained.hub_files import NO_CODE, hub_folder
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.quiet import quiet_transformers

SMALL_MODEL = "HuggingFaceTB/SmolVLM2-256M-Video-Instruct"
FILES = ["*.json", "*.jinja", "*.model", "*.txt", "model*.safetensors"]
WEIGHTS = ("model.safetensors",)
ANY_SIZE = 448  # for a family that takes pictures as they come


class Chat:
    """A model's processor, held to pictures of one size."""

    def __init__(self, name: str, folder: Path, size: int | None = None) -> None:
        from transformers import AutoConfig, AutoProcessor

        self.name = name
        with as_captioner(name):
            self.processor: Any = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            self.settings: Any = AutoConfig.from_pretrained(folder, trust_remote_code=False)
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

    with as_captioner(name):
        loaded: Any = AutoModelForImageTextToText.from_pretrained(
            folder, dtype="auto", output_loading_info=True, **NO_CODE
        )
        if missing := sorted(loaded[1]["missing_keys"]):
            raise ValueError(f"the checkpoint lacks {some_of(missing)}")
    return loaded[0]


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


def local_folder(model: str, revision: str | None = None) -> Path:
    """Of a folder or NAME[@REVISION]. The Hub's cache names it by its commit."""
    if revision and not Path(model).is_dir():
        model = f"{model.partition('@')[0]}@{revision}"
    return hub_folder(model, weights=WEIGHTS)


def token_width(settings: Any) -> int:
    """Qwen3-VL gives further tokens to its language model's first layers. They lie side by side."""
    layers = 1 + len(getattr(settings.vision_config, "deepstack_visual_indexes", ()))
    return int(layers * settings.get_text_config().hidden_size)
