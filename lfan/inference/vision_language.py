"""A general vision-language model as a captioner, through transformers."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from pydantic import Field, PositiveInt

from lfan.config.loading import with_overrides
from lfan.config.schema import Config
from lfan.decoding.captioner import Candidate
from lfan.features.extractors.hub import NO_CODE, hub_loading
from lfan.inference.ranking import Outcome
from lfan.runtime.devices import has_bfloat16, pick_device
from lfan.video.reader import Video


class Settings(Config):
    prompt: str = Field(default="Describe this video in one short sentence.", min_length=1)
    frames: PositiveInt = Field(default=3, le=256)
    max_tokens: PositiveInt = Field(default=40, le=10_000)
    mixed_precision: bool = True  # compute in bfloat16, where the hardware has it


class VisionLanguageModel:
    """Shows the model a few frames and a prompt, and takes its greedy answer."""

    def __init__(self, folder: Path, overrides: Sequence[str], prompt: str | None, device: str) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        given = {} if prompt is None else {"prompt": prompt}
        self.settings = Settings.parse(with_overrides({}, overrides) | given, "--set or --prompt")
        target = pick_device(device)
        dtype = torch.bfloat16 if self.settings.mixed_precision and has_bfloat16(target) else torch.float32
        with hub_loading(str(folder)):
            self.processor: Any = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            self.model: Any = AutoModelForImageTextToText.from_pretrained(folder, dtype=dtype, **NO_CODE)
        self.model.to(target)
        # SmolVLM would also cut each frame into a dozen tiles, which it does not do with a video's.
        if hasattr(pictures := self.processor.image_processor, "do_image_splitting"):
            pictures.do_image_splitting = False

    def prepare(self, video: Video) -> list[Image]:
        return [frame for frame, _ in video.frames_at(video.instants(self.settings.frames))]

    def rank_prepared(self, videos: Iterable[list[Image]]) -> list[Outcome]:
        return [[self._answer(frames)] for frames in videos]

    @torch.inference_mode()
    def _answer(self, frames: list[Image]) -> Candidate:
        content = [*({"type": "image"} for _ in frames), {"type": "text", "text": self.settings.prompt}]
        chat = self.processor.apply_chat_template(
            [{"role": "user", "content": content}], add_generation_prompt=True
        )
        inputs = self.processor(text=chat, images=frames, return_tensors="pt").to(
            self.model.device, self.model.dtype
        )
        output = self.model.generate(
            **inputs,
            max_new_tokens=self.settings.max_tokens,
            do_sample=False,
            output_scores=True,
            return_dict_in_generate=True,
        )
        tokens = output.sequences[0, -len(output.scores) :]
        score = torch.cat(output.scores).log_softmax(dim=-1).gather(1, tokens[:, None]).sum().item()
        text = " ".join(self.processor.decode(tokens, skip_special_tokens=True).split())
        return Candidate(text, tuple(tokens.tolist()), score)
