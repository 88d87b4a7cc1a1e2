"""What the decoders that are made of a published language model have in common."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from lfan.models.decoders.base import Decoder
from lfan.runtime.errors import LfanError

OWN_TOKENS = 4  # lfan's special tokens come first, and then the language model's in its order
NEVER = -1e4  # a logit; -inf would make label smoothing infinite


class BorrowingDecoder(Decoder):
    """Its state dict holds only what is trained. The rest is loaded by name and revision."""

    class Config(Decoder.Config):
        model: str  # a Hub id, or a folder
        revision: str | None = None  # a run records the one that it loaded
        tuning: Literal["frozen", "lora", "whole"] = "lora"
        lora_rank: PositiveInt = 8

    language: Any

    def borrow(self, config: Config, tuned: nn.Module, ends: Sequence[int], vocabulary_size: int) -> None:
        """Call it once `language` is loaded. Of that, only the part `tuned` may be trained."""
        import peft

        self.is_whole, self.ends, self.pieces = config.tuning == "whole", ends, vocabulary_size - OWN_TOKENS
        if self.pieces > self.language.get_input_embeddings().num_embeddings:
            raise LfanError(
                f"The tokenizer has more tokens than {config.model}. Name a model with its own tokenizer."
            )
        if max(ends) >= self.pieces:
            raise LfanError(
                f"The tokenizer lacks the end token of {config.model}. Name a model with its own."
            )
        self.language.requires_grad_(False)
        tuned.requires_grad_(self.is_whole)
        if config.tuning == "lora":
            rank, transposed = config.lora_rank, self.language.config.model_type == "gpt2"
            lora = peft.LoraConfig(
                r=rank, lora_alpha=2 * rank, target_modules="all-linear", fan_in_fan_out=transposed
            )
            peft.inject_adapter_in_model(lora, tuned)
        self._borrowed = {
            f"language.{name}"
            for name, tensor in self.language.state_dict(keep_vars=True).items()
            if not tensor.requires_grad
        }
        self.register_state_dict_post_hook(_without_borrowed)
        self.register_load_state_dict_post_hook(_borrowed_are_not_missing)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        self.language.train(mode and self.is_whole)  # dropout in what is frozen would only add noise
        return self

    def their_tokens(self, tokens: Tensor, first: int) -> Tensor:
        """The model's ids for lfan's. `first` stands for the start token."""
        ids = torch.where(tokens >= OWN_TOKENS, tokens - OWN_TOKENS, self.ends[0])
        return ids.masked_fill(tokens == self.special_ids.start, first)

    def own_logits(self, theirs: Tensor) -> Tensor:
        """[..., the model's tokens] to [..., V], where the likeliest of its end tokens is lfan's."""
        # One split and one join, since each further slice of so wide a tensor costs a whole gradient of it.
        cuts = [0, *(cut for end in sorted(self.ends) for cut in (end, end + 1)), self.pieces]
        *parts, _ = theirs.split([*torch.tensor(cuts).diff().tolist(), theirs.shape[-1] - self.pieces], -1)
        end = torch.stack(parts[1::2]).amax(dim=0)
        never = torch.full_like(end, NEVER)
        parts[1::2] = [never] * len(self.ends)
        own = [end if token == self.special_ids.end else never for token in range(OWN_TOKENS)]
        return torch.cat([*own, *parts], dim=-1)

    def reorder(self, state: Any, parents: Tensor) -> Any:
        firsts = torch.arange(len(parents), device=parents.device)[:, None] * parents.shape[1]
        if parents.shape[1] > 1:
            state.cache.reorder_cache((firsts + parents).flatten())
        return state


def _without_borrowed(decoder: BorrowingDecoder, weights: dict[str, Tensor], prefix: str, _: Any) -> None:
    for name in decoder._borrowed:
        del weights[prefix + name]


def _borrowed_are_not_missing(decoder: BorrowingDecoder, report: Any) -> None:
    borrowed = tuple(decoder._borrowed)
    report.missing_keys[:] = [name for name in report.missing_keys if not name.endswith(borrowed)]
