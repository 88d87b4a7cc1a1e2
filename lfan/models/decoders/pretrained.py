"""A pretrained language model as the decoder: causal like GPT-2, or an encoder-decoder like T5."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from lfan.models.decoders.base import Step, sources_of
from lfan.models.decoders.borrowing import OWN_TOKENS, BorrowingDecoder
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.quiet import quiet_transformers
from lfan.structures import Encoded, EncodedWidths


class _State(NamedTuple):
    cache: Any  # transformers' keys and values, for B·C rows
    mask: Tensor  # [B·C, K]: of the video's vectors, and for a causal model also of the tokens so far
    video: Tensor | None  # [B·C, K, H]: what an encoder-decoder's encoder made of the video


class PretrainedDecoder(BorrowingDecoder):
    """Each memory, and each track's mean, is mapped to the model's embeddings and read as a prompt."""

    video_scale: Tensor  # that of the model's embeddings

    class Config(BorrowingDecoder.Config):
        model: str = "google/flan-t5-small"
        # A path round an encoder-decoder's encoder. That was made for words, and at first drowns the video.
        skip: bool = True

    def __init__(self, config: Config, encoded: EncodedWidths, vocabulary_size: int) -> None:
        super().__init__()
        self.name = config.model
        self.language, self.revision, self._absent = _load(config)
        if config.tuning != "whole":  # or else a saved model may yet bring the absent weights
            self._require_every_weight()
        try:
            with quiet_transformers():
                self._attach(config, encoded, vocabulary_size)
                self._rehearse()
        except LfanError:
            raise
        except Exception as error:  # each family fails in its own way
            raise _unusable(config.model, self.language.config.model_type) from error
        self.register_load_state_dict_post_hook(_after_loading)

    def _attach(self, config: Config, encoded: EncodedWidths, vocabulary_size: int) -> None:
        settings, table = self.language.config, self.language.get_input_embeddings()
        self.is_causal = not settings.is_encoder_decoder
        end = int(torch.tensor(settings.eos_token_id).flatten()[0])
        self.borrow(config, self.language, [end], vocabulary_size)
        starts = [getattr(settings, name, None) for name in ("decoder_start_token_id", "bos_token_id")]
        self.first = next((each for each in starts[self.is_causal :] if each is not None), end)

        widths = [*encoded.memories.values(), *([encoded.tracks] if encoded.tracks else [])]
        self.memory_names = list(encoded.memories)
        self.adapters = nn.ModuleList(
            nn.Sequential(nn.Linear(width, table.embedding_dim), nn.LayerNorm(table.embedding_dim))
            for width in widths
        )
        self.skips = nn.ModuleList(
            nn.Linear(width, table.embedding_dim) for width in widths if config.skip and not self.is_causal
        )
        for weights in self.skips.parameters():
            nn.init.zeros_(weights)
        self.register_buffer("video_scale", table(torch.arange(self.pieces)).detach().std())

    @torch.no_grad()
    def _rehearse(self) -> None:
        """Two steps of a beam. Nothing in a model's config says whether its cache can do that."""
        prompt = self.language.get_input_embeddings()(torch.zeros(1, 2, dtype=torch.long))
        mask = torch.ones(1, 2, dtype=torch.long)
        state = self._after_prompt(prompt, mask, None, hypotheses=2)
        for _ in range(2):
            state = self.reorder(self.step(state, OWN_TOKENS * mask).state, parents=mask)

    def _require_every_weight(self) -> None:
        if self._absent:
            raise LfanError(
                f"The language model {self.name} lacks the weights {some_of(self._absent, 3)}, which would "
                "be random. Copy or download it again, or name one that was saved with its language head."
            )

    def forward(self, encoded: Encoded, previous: Tensor) -> Tensor:
        """The states are the model's own logits, since each kind of model has its own head."""
        return self._advance(self.start(encoded, previous.shape[1]), previous)[0]

    def logits(self, states: Tensor) -> Tensor:
        return self.own_logits(states)

    def prompt(self, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """The video as embeddings [B, K, H] and their mask."""
        values, mask = self._through(self.adapters, encoded)
        return self.video_scale * values, mask

    def _through(self, layers: nn.ModuleList, encoded: Encoded) -> tuple[Tensor, Tensor]:
        """Each source through its layer, joined. Padding goes last, so it shifts no position."""
        sources = sources_of(encoded, self.memory_names).values()
        values = torch.cat([layer(each.values) for layer, each in zip(layers, sources, strict=True)], dim=1)
        mask, order = torch.cat([each.mask for each in sources], 1).sort(dim=1, descending=True, stable=True)
        return values.take_along_dim(order[..., None], dim=1) * mask[..., None], mask.long()

    def start(self, encoded: Encoded, hypotheses: int) -> _State:
        self._require_every_weight()
        skip = self._through(self.skips, encoded)[0] if self.skips else None
        return self._after_prompt(*self.prompt(encoded), skip, hypotheses)

    def _after_prompt(self, values: Tensor, mask: Tensor, skip: Tensor | None, hypotheses: int) -> _State:
        reader = self.language.base_model if self.is_causal else self.language.get_encoder()
        read = reader(
            inputs_embeds=values, attention_mask=mask, **{"use_cache": True} if self.is_causal else {}
        )
        mask = mask.repeat_interleave(hypotheses, dim=0)
        if not self.is_causal:
            video = read.last_hidden_state
            if skip is not None:
                video = video + skip * video.detach().square().mean(dim=-1, keepdim=True).sqrt()
            return _State(None, mask, video.repeat_interleave(hypotheses, dim=0))
        read.cache.batch_repeat_interleave(hypotheses)
        return _State(read.cache, mask, None)

    def step(self, state: _State, previous: Tensor) -> Step:
        states, state = self._advance(state, previous[..., None])
        return Step(self.logits(states[:, :, 0]), state, {})

    def _advance(self, state: _State, tokens: Tensor) -> tuple[Tensor, _State]:
        """`tokens` [B, C, L] to the model's logits [B, C, L, its tokens]."""
        ids, mask = self.their_tokens(tokens, self.first).flatten(0, 1), state.mask
        if self.is_causal:
            mask = torch.cat([mask, torch.ones_like(ids)], dim=1)
            inputs = {"input_ids": ids, "position_ids": mask.cumsum(dim=1)[:, -ids.shape[1] :] - 1}
        else:
            inputs = {"decoder_input_ids": ids, "encoder_outputs": (state.video,)}  # type: ignore[dict-item]
        output = self.language(**inputs, attention_mask=mask, cache=state.cache, use_cache=True)
        return output.logits.unflatten(0, tokens.shape[:2]), _State(output.cache, mask, state.video)


def _load(config: PretrainedDecoder.Config) -> tuple[Any, str | None, list[str]]:
    """The language model, its commit unless it comes from a folder, and the weights that its files lack."""
    import transformers
    from huggingface_hub import hf_hub_download

    commit = None
    with quiet_transformers():
        try:
            if not Path(config.model).is_dir():  # the Hub's cache names each snapshot by its commit
                commit = Path(
                    hf_hub_download(config.model, "config.json", revision=config.revision)
                ).parent.name
            source: dict[str, Any] = {"revision": commit, "trust_remote_code": False}
            settings = transformers.AutoConfig.from_pretrained(config.model, **source)
            kind: Any = transformers.AutoModelForCausalLM
            if settings.is_encoder_decoder:
                kind = transformers.AutoModelForSeq2SeqLM
            if type(settings) in kind._model_mapping:
                model, report = kind.from_pretrained(
                    config.model,
                    dtype="float32",
                    attn_implementation=None,
                    output_loading_info=True,
                    **source,
                )
                return model, commit, sorted(report["missing_keys"])
        except Exception as error:  # the Hub's client and each kind of model raise their own
            raise LfanError(
                f"Cannot load the language model {config.model} ({' '.join(str(error).split())[:300]}). "
                "Check model.decoder.model and the connection."
            ) from error
    raise _unusable(config.model, settings.model_type)


def _unusable(name: str, family: str) -> LfanError:
    return LfanError(
        f"{name} is a {family} model, which cannot be the decoder. Set model.decoder.model to a language "
        "model that is built on attention alone, such as GPT-2, Llama, T5 or mBART."
    )


def _after_loading(decoder: PretrainedDecoder, report: Any) -> None:
    decoder._absent = [it for it in decoder._absent if any(name.endswith(it) for name in report.missing_keys)]
