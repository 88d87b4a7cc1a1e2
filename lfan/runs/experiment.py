"""The whole of an experiment file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from lfan.config.changes import MOVABLE, OPERATIONAL, MayChange
from lfan.config.loading import Settings, load_yaml, origin_of
from lfan.config.plugins import load_plugin
from lfan.config.schema import Config, PartConfig, chosen_from
from lfan.data.clips import Clip
from lfan.data.config import DataConfig
from lfan.decoding.search import SearchConfig
from lfan.features.recipe import Recipe
from lfan.metrics import SCORERS
from lfan.metrics.scorer import Scorer
from lfan.models.decoders import DECODERS
from lfan.retrieval.caption_corpus import CaptionCorpusConfig
from lfan.runs.description import ModelSection
from lfan.runs.start_from import StartConfig
from lfan.text.vocabulary import TextConfig
from lfan.training.config import TrainingConfig
from lfan.training.objectives.table import ObjectivesConfig


class Experiment(Config):
    seed: int = Field(default=0, ge=0, lt=2**32)
    device: Annotated[str, OPERATIONAL, MayChange("evaluate", "report")] = "auto"
    plugins: Annotated[tuple[str, ...], MOVABLE, MayChange("evaluate", "report")] = ()  # Python files
    data: Annotated[DataConfig, MayChange("evaluate", "report")]
    recipe: Recipe | None = None
    text: TextConfig = TextConfig()
    caption_corpus: CaptionCorpusConfig = CaptionCorpusConfig()
    model: ModelSection = ModelSection()
    start_from: StartConfig | None = None
    objectives: Annotated[ObjectivesConfig, BeforeValidator(ObjectivesConfig.of)] = ObjectivesConfig.of({})
    training: TrainingConfig = TrainingConfig()
    search: Annotated[SearchConfig, MayChange("evaluate")] = SearchConfig()
    scoring: Annotated[PartConfig, chosen_from(SCORERS, "coco"), MayChange("evaluate")] = Field(
        default={}, validate_default=True
    )

    @model_validator(mode="before")
    @classmethod
    def _search_as_far_as_training(cls, values: Any) -> Any:
        match values:
            case {"text": {"max_tokens": limit}} if isinstance(search := values.get("search", {}), dict):
                return values | {"search": {"max_tokens": limit} | search}
        return values

    @model_validator(mode="before")
    @classmethod
    def _a_pretrained_decoder_brings_its_tokenizer(cls, values: Any) -> Any:
        match values:
            case {"model": {"decoder": "pretrained" | {"type": "pretrained"} as decoder}}:
                if isinstance(text := values.get("text", {}), dict):
                    given = decoder.get("model") if isinstance(decoder, dict) else None
                    model = given or DECODERS["pretrained"].Config.model_fields["model"].default
                    return values | {"text": text | {"tokens": "pretrained", "wordpiece_model": model}}
        return values

    @model_validator(mode="after")
    def _features_have_a_source(self) -> Self:
        if not self.recipe and not self.data.features:
            raise ValueError("give a `recipe` to extract features, or `data.features` to read them in place")
        if self.recipe and self.data.features and set(self.recipe.streams) != set(self.data.features):
            raise ValueError(
                "`recipe` stands for how `data.features` were made, so they must name the same streams"
            )
        return self

    @model_validator(mode="after")
    def _captions_fit_the_decoder(self) -> Self:
        longest = max(self.text.max_tokens, self.search.max_tokens)
        if longest >= getattr(self.model.decoder, "max_positions", longest + 1):
            raise ValueError(
                f"captions may have {longest} tokens, so model.decoder.max_positions must be above that"
            )
        return self

    @model_validator(mode="after")
    def _retrieval_has_what_it_needs(self) -> Self:
        model, corpus, stream = self.model, self.caption_corpus, self.model.corpus_stream
        if corpus.text_only and not model.learns_from_text:
            raise ValueError(
                "caption_corpus.text_only needs a model.retrieval.bridge or model.concepts, "
                "to stand in for video"
            )
        if corpus.annotations and not stream:
            raise ValueError(
                "caption_corpus.annotations are only read by model.retrieval and model.concepts; set one too"
            )
        if stream and not (self.recipe and hasattr(self.recipe.streams.get(stream), "model")):
            raise ValueError(
                f"model.{'retrieval' if model.retrieval else 'concepts'}.stream is {stream!r}, which must "
                "be a CLIP or X-CLIP stream of `recipe`, or a SigLIP one: its model embeds the captions"
            )
        retrieves = model.concepts or (model.retrieval and model.retrieval.neighbours)
        if self.search.consensus == "retrieved" and not retrieves:
            raise ValueError("search.consensus=retrieved needs model.retrieval.neighbours or model.concepts")
        if self.text.tokens == "pretrained" and (model.concepts or self.text.word_vectors):
            raise ValueError(
                "a pretrained decoder has its own embeddings: drop model.concepts and text.word_vectors"
            )
        if self.training.folds and (corpus.text_only or not model.decoder or self.data.joined):
            raise ValueError("training.folds needs a decoder that learns from the clips as they are")
        if self.start_from and self.start_from.adapt and (corpus.annotations or corpus.text_only):
            raise ValueError("start_from.adapt keeps that model's corpus, so leave `caption_corpus` out")
        if self.start_from and not self.model.decoder:
            raise ValueError("a model without a decoder has no weights, so set `start_from` to null")
        return self

    @classmethod
    def load(cls, source: Settings, overrides: Sequence[str] = ()) -> Self:
        return cls.with_plugins(load_yaml(source, overrides), origin_of(source, overrides))

    @classmethod
    def with_plugins(cls, values: dict[str, Any], origin: str) -> Self:
        """Like `parse`, but it first runs the files under `plugins`. Only a user's own settings come here."""
        for file in values.get("plugins") or ():
            load_plugin(file)
        return cls.parse(values, origin)

    def load_plugins(self) -> None:
        for file in self.plugins:
            load_plugin(file)

    def with_store(self, store: str | Path) -> Self:
        """The path is made absolute, so that the saved config finds it from any working folder."""
        data = self.data.model_copy(update={"store": str(Path(store).expanduser().absolute())})
        return self.model_copy(update={"data": data})

    def scorer(self, clips: Sequence[Clip]) -> Scorer:
        return SCORERS[self.scoring.type]({clip.video_id: clip.captions for clip in clips}, self.scoring)
