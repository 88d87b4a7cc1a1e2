"""A general vision-language model as a captioner, through transformers."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL.Image import Image
from pydantic import Field, PositiveInt

from lfan.config.loading import with_overrides
from lfan.config.schema import Config
from lfan.features.extractors.hub import NO_CODE, hub_loading
from lfan.inference.captioner import Captioner
from lfan.kinds.network import Candidate
from lfan.runtime.devices import has_bfloat16, pick_device
from lfan.runtime.errors import LfanError, some_of
from lfan.video.reader import Video, VideoError


class Settings(Config):
    prompt: str = Field(default="Describe this video in one short sentence.", min_length=1)
    frames: PositiveInt = Field(default=3, le=256)
    max_tokens: PositiveInt = Field(default=40, le=10_000)
    mixed_precision: bool = True  # compute in bfloat16, where the hardware has it


class VisionLanguageCaptioner(Captioner):
    """Shows the model a few frames and a prompt, and takes its greedy answer."""

    def __init__(
        self, name: str, folder: Path, overrides: Sequence[str], prompt: str | None, device: str
    ) -> None:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        self._name, self._given = name, (name, list(overrides), prompt)
        asked = {} if prompt is None else {"prompt": prompt}
        self._settings = Settings.parse(with_overrides({}, overrides) | asked, "--set or --prompt")
        target = pick_device(device)
        dtype = torch.bfloat16 if self._settings.mixed_precision and has_bfloat16(target) else torch.float32
        with hub_loading(str(folder)):
            self._processor: Any = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            if not (hasattr(self._processor, "image_processor") and self._processor.chat_template):
                raise self._unusable("it has no chat template for pictures")
            loaded: Any = AutoModelForImageTextToText.from_pretrained(
                folder, dtype=dtype, output_loading_info=True, **NO_CODE
            )
            if missing := sorted(loaded[1]["missing_keys"]):
                raise ValueError(f"the checkpoint lacks {some_of(missing)}")
        self._model = loaded[0].to(target)
        # SmolVLM would also cut each frame into a dozen tiles, which it does not do with a video's.
        if hasattr(pictures := self._processor.image_processor, "do_image_splitting"):
            pictures.do_image_splitting = False

    def _read(self, clips: Sequence[Video]) -> Iterator[tuple[int, Any]]:
        for number, clip in enumerate(clips):
            try:
                yield number, [frame for frame, _ in clip.frames_at(clip.instants(self._settings.frames))]
            except VideoError as error:
                yield number, error

    @torch.inference_mode()
    def _encode(self, frames: list[Image]) -> Candidate:
        """The whole answer, since clips gain nothing from waiting for a batch."""
        pictures = [{"type": "image", "image": frame} for frame in frames]
        chat = [{"role": "user", "content": [*pictures, {"type": "text", "text": self._settings.prompt}]}]
        try:
            # In one step, since only then is no start token added to a template's own.
            inputs = self._processor.apply_chat_template(
                chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
            )
            output = self._model.generate(
                **inputs.to(self._model.device, self._model.dtype),
                max_new_tokens=self._settings.max_tokens,
                do_sample=False,
                num_beams=1,
                output_scores=True,
                return_dict_in_generate=True,
            )
        except torch.OutOfMemoryError:
            raise
        except Exception as error:  # each family fails in its own way
            raise self._unusable(" ".join(str(error).split())[:300]) from error
        tokens = output.sequences[0, -len(output.scores) :]
        score = torch.cat(output.scores).log_softmax(dim=-1).gather(1, tokens[:, None]).sum().item()
        text = " ".join(self._processor.decode(tokens, skip_special_tokens=True).split())
        return Candidate(text, tuple(tokens.tolist()), score)

    def _rank(self, batch: list[Candidate]) -> list[list[Candidate]]:
        return [[answer] for answer in batch]

    def _identity(self) -> str:
        return repr(self._given)

    def _unusable(self, cause: str) -> LfanError:
        return LfanError(
            f"{self._name} cannot caption videos ({cause}). Name a vision-language model that chats about "
            "several pictures, such as HuggingFaceTB/SmolVLM2-256M-Video-Instruct."
        )
