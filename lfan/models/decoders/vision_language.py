"""The language model of a transformers model that chats about pictures. Its answer is the caption."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.models.decoders.base import Step, sources_of
from lfan.models.decoders.borrowing import BorrowingDecoder
from lfan.pretrained.chats import SMALL_MODEL, Chat, as_captioner, drop, load_whole, local_folder, token_width
from lfan.runtime.devices import has_bfloat16, mixed_precision
from lfan.structures import Encoded, EncodedWidths

PROMPT = "Describe this video in one short sentence."


class _State(NamedTuple):
    cache: Any  # transformers' keys and values, for B·C rows
    mask: Tensor | None  # [B·C, tokens so far]; None if it would hide nothing
    first: int  # the question's last token, which is read in place of the start token


class _Pictures(list[Tensor]):
    """Some families take a list with each picture's tokens, and others one tensor."""

    def to(self, *arguments: Any, **options: Any) -> Tensor:
        return torch.cat(self).to(*arguments, **options)


class VisionLanguageDecoder(BorrowingDecoder):
    """The encoder's memories stand where the pictures' tokens would, in a chat that asks `prompt`.

    A video's question is read once, whatever the number of its captions or hypotheses.
    """

    class Config(BorrowingDecoder.Config):
        model: str = SMALL_MODEL
        prompt: str = Field(default=PROMPT, min_length=1)
        # The extractor's, for a family that numbers tokens by row and column.
        size: int | None = Field(default=None, gt=0, le=4096)
        mixed_precision: bool = True  # hold and compute in bfloat16, where the hardware has it

    shows_attention, captions_untrained = False, True

    def __init__(self, config: Config, encoded: EncodedWidths, vocabulary_size: int) -> None:
        super().__init__()
        folder = local_folder(config.model, config.revision)
        self.revision = None if Path(config.model).is_dir() else folder.name
        self.config, self.chat = config, Chat(config.model, folder, config.size)
        self.is_calibrated = config.tuning != "frozen"  # by the captions that it has learnt
        self._questions: dict[tuple[int, int], dict[str, Any]] = {}
        with as_captioner(config.model):
            self.language = load_whole(config.model, folder)
            drop(self.language.base_model, self.language.get_encoder("image"))
            ends = torch.tensor(self.language.generation_config.eos_token_id).unique().tolist()
            self.borrow(config, self.language.get_decoder(), ends, vocabulary_size)
            self.width = self.language.get_input_embeddings().embedding_dim
            wanted = token_width(self.language.config)
        widths = [*encoded.memories.values(), *([encoded.tracks] if encoded.tracks else [])]
        self.memory_names = list(encoded.memories)
        self.adapters = nn.ModuleList(
            nn.Identity() if width == wanted else nn.Linear(width, wanted) for width in widths
        )
        for weights in self.parameters():
            weights.data = weights.data.float() if weights.requires_grad else weights.data

    def forward(self, encoded: Encoded, previous: Tensor) -> Tensor:
        return self._advance(self.start(encoded, previous.shape[1]), previous)[0]

    def logits(self, states: Tensor) -> Tensor:
        with self._precision(states.device):
            return self.own_logits(self.language.get_output_embeddings()(states))

    def start(self, encoded: Encoded, hypotheses: int) -> _State:
        sources = list(sources_of(encoded, self.memory_names).values())
        values = torch.cat([layer(it.values) for layer, it in zip(self.adapters, sources, strict=True)], 1)
        shown, pictures = torch.cat([it.mask for it in sources], dim=1), max(it.pictures for it in sources)
        self._hold_for(device := values.device)
        with as_captioner(self.config.model), self._precision(device):
            question = self._question(pictures, values.shape[1] // pictures)
            inputs = {key: torch.cat([it] * len(values)).to(device) for key, it in question.items()}
            first, length = int(question["input_ids"][0, -1]), question["input_ids"].shape[1]
            inputs |= {key: it[:, :-1] for key, it in inputs.items() if it.shape[1:] == (length,)}
            is_picture = inputs["input_ids"] == self.language.config.image_token_id
            mask = None if shown.all() else torch.ones_like(is_picture).masked_scatter(is_picture, shown)
            own, *deeper = (
                _Pictures(layer.flatten(0, 1).chunk(len(values) * pictures))
                for layer in values.split(self.width, dim=-1)
            )
            seen = SimpleNamespace(pooler_output=own, deepstack_features=deeper)
            cache = self._read(inputs | {"mm_encoder_outputs": {"image": seen}}, mask).cache
            rows = torch.arange(len(values), device=device).repeat_interleave(hypotheses)
            cache.reorder_cache(rows)
        return _State(cache, None if mask is None else mask[rows], first)

    def step(self, state: _State, previous: Tensor) -> Step:
        states, state = self._advance(state, previous[..., None])
        return Step(self.logits(states[:, :, 0]), state, {})

    def _advance(self, state: _State, tokens: Tensor) -> tuple[Tensor, _State]:
        """`tokens` [B, C, L] to states [B, C, L, H]."""
        ids = self.their_tokens(tokens, state.first).flatten(0, 1)
        mask = None if state.mask is None else F.pad(state.mask, (0, ids.shape[1]), value=True)
        with as_captioner(self.config.model), self._precision(ids.device):
            read = self._read({"input_ids": ids, "cache": state.cache}, mask)
        return read.last_hidden_state.unflatten(0, tokens.shape[:2]), _State(read.cache, mask, state.first)

    def _read(self, inputs: dict[str, Any], mask: Tensor | None) -> Any:
        if mask is not None:  # padding shifts no position
            places = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, -inputs["input_ids"].shape[1] :]
            inputs = inputs | {"attention_mask": mask.long(), "position_ids": places}
        return self.language.base_model(**inputs, use_cache=True)

    def _question(self, pictures: int, tokens: int) -> dict[str, Tensor]:
        """One chat's inputs, with room for so many `tokens` of each picture."""
        if (pictures, tokens) not in self._questions:
            inputs = self.chat.question(self.config.prompt, pictures)
            is_picture = inputs["input_ids"][0] == self.language.config.image_token_id
            if not (own := int(is_picture.sum()) // pictures):
                raise ValueError("its chat template has no place for pictures")
            if tokens != own:
                begins = is_picture & ((is_picture.cumsum(dim=0) - 1) % own == 0)
                counts = torch.where(is_picture, begins * tokens, 1)
                inputs |= {
                    key: it.repeat_interleave(counts, dim=1)
                    for key, it in inputs.items()
                    if it.shape[1:] == counts.shape
                }
            self._questions[pictures, tokens] = inputs
        return self._questions[pictures, tokens]

    def _hold_for(self, device: torch.device) -> None:
        """Mixed precision alone would cast all the frozen weights again for each token."""
        dtype = torch.bfloat16 if self.config.mixed_precision and has_bfloat16(device) else torch.float32
        with torch.inference_mode(False):
            for name, weights in self.language.named_parameters(prefix="language"):
                if name in self._borrowed and weights.dtype != dtype:
                    weights.data = weights.data.to(dtype)

    def _precision(self, device: torch.device) -> torch.autocast:
        return mixed_precision(self.config.mixed_precision, device)
