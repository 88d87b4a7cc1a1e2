"""A vision-language model of transformers, as a model of lfan's that has no weights of its own yet."""

from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from lfan.checkpoint.description import Description
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.terms import public_name
from lfan.config.schema import Config
from lfan.features.extractors.base import Side
from lfan.metrics.cider import Rarity
from lfan.models.decoders.vision_language import PROMPT
from lfan.pretrained.chats import Chat, as_captioner, token_width
from lfan.text.splitting import Splitter
from lfan.text.vocabulary import Vocabulary

STREAM = "tower"


class Settings(Config):
    prompt: str = Field(default=PROMPT, min_length=1)
    frames: PositiveInt = Field(default=3, le=256)
    size: Side | None = None
    max_tokens: PositiveInt = Field(default=40, le=10_000)
    mixed_precision: bool = True  # compute in bfloat16, where the hardware has it


def published_checkpoint(name: str, folder: Path, changes: dict[str, Any]) -> Checkpoint:
    """It is shown a few frames and a prompt, and its greedy answer is the caption."""
    settings = Settings.parse(changes, "--set or --prompt")
    model = str(folder.absolute()) if Path(name).exists() else f"{name.partition('@')[0]}@{folder.name}"
    chat, part = Chat(name, folder), {"type": "vision_language", "model": model, "size": settings.size}
    with as_captioner(name):
        splitter = Splitter(tokens="pretrained", wordpiece_model=model, verbatim=True, lead=chat.lead())
        width = token_width(chat.settings)
    precision = {"mixed_precision": settings.mixed_precision}
    description = {
        "recipe": {"frames": settings.frames, "streams": {STREAM: part}} | precision,
        "streams": {STREAM: {"width": width, "kind": "tokens"}},
        "model": {
            "encoder": "tokens",
            "decoder": part | precision | {"tuning": "frozen", "prompt": settings.prompt},
        },
        "search": {"beam": 1, "max_tokens": settings.max_tokens},
        "made_from": [public_name(name)],
    }
    vocabulary = Vocabulary(splitter.inventory() or [], splitter)
    return Checkpoint(Description.parse(description, name), vocabulary, Rarity.of([[[0]]]), folder=folder)
