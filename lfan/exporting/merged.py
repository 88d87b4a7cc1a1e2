"""A tuned vision-language model as an ordinary transformers folder, with its adapters merged in."""

import logging
from pathlib import Path
from typing import Any

import torch
from peft.tuners.lora import LoraLayer

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.terms import terms_of
from lfan.io.files import write_text
from lfan.pretrained.chats import Chat, load_whole, local_folder
from lfan.runtime.errors import LfanError
from lfan.runtime.quiet import quiet_transformers

CARD = """# A video captioner, tuned with lfan

Show it {frames} evenly spaced frames, each stretched to {size} pixels square, and then ask:

    {prompt}

It was made from these, whose terms apply:

{terms}
"""

log = logging.getLogger(__name__)


@torch.no_grad()
def write_merged(saved: Checkpoint, folder: Path) -> None:
    description, recipe = saved.description, saved.description.recipe
    if not recipe or not saved.as_published() or getattr(description.model.encoder, "reduce", None):
        raise LfanError(
            "An encoder stands between this model's tower and its language model, and a transformers folder "
            "has no place for one. Only `encoder: tokens`, without `reduce`, can be exported."
        )
    if saved.corrections:
        log.warning("A transformers folder has no place for the corrections that this model repeats.")
    decoder: Any = saved.network().decoder
    config, tower = decoder.config, next(iter(recipe.streams.values()))
    source = local_folder(config.model, config.revision)
    whole, chat = load_whole(config.model, source), Chat(config.model, source, getattr(tower, "size", None))
    whole.float()  # in bfloat16, much of so small a change would be rounded away
    whole.load_state_dict(saved.weights_below("decoder.language."), strict=False)  # those tuned whole
    for name, layer in decoder.language.named_modules():
        if isinstance(layer, LoraLayer):
            whole.get_submodule(name).weight += layer.get_delta_weight("default")  # type: ignore[attr-defined]

    if hasattr(chat.processor, "image_seq_len") and hasattr(whole.config, "scale_factor"):  # as SmolVLM has
        side = chat.size // whole.config.vision_config.patch_size // whole.config.scale_factor
        chat.processor.image_seq_len = side**2
    with quiet_transformers():
        whole.save_pretrained(folder)
        chat.processor.save_pretrained(folder)
    terms = "\n".join(f"- {name}: {it}" for name, it in terms_of(saved.folder, description).items())
    prompt = config.prompt.replace("\n", "\n    ")
    write_text(
        folder / "README.md", CARD.format(frames=recipe.frames, size=chat.size, prompt=prompt, terms=terms)
    )
