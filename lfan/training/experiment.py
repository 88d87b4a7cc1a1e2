"""The whole of an experiment file."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from lfan.checkpoint.description import require_pairable
from lfan.checkpoint.model_folder import read_description
from lfan.checkpoint.run_folder import Run
from lfan.checkpoint.upgrade import with_defaults_of
from lfan.config.changes import MOVABLE, OPERATIONAL
from lfan.config.loading import Settings, load_yaml, origin_of
from lfan.config.plugins import load_plugin
from lfan.config.schema import Config, without_nulls
from lfan.data.config import DataConfig
from lfan.decoding.search import SearchConfig
from lfan.evaluation.scoring import ScoringSection
from lfan.features.recipe import Recipe
from lfan.kinds.config import ModelConfig, ModelSection
from lfan.kinds.corpus.entries import CaptionCorpusConfig
from lfan.kinds.network import NO_RERANKING
from lfan.models.decoders import DECODERS
from lfan.models.decoders.borrowing import BorrowingDecoder
from lfan.runtime.errors import LfanError
from lfan.text.vocabulary import TextConfig
from lfan.training.config import TrainingConfig
from lfan.training.objectives.table import ObjectivesConfig
from lfan.training.start_from import StartConfig


class Experiment(Config):
    seed: int = Field(default=0, ge=0, lt=2**32)
    device: Annotated[str, OPERATIONAL] = "auto"
    plugins: Annotated[tuple[str, ...], MOVABLE] = ()  # Python files
    data: DataConfig
    recipe: Recipe | None = None
    text: TextConfig = TextConfig()
    caption_corpus: CaptionCorpusConfig = CaptionCorpusConfig()
    model: ModelSection = ModelConfig()
    start_from: StartConfig | None = None
    objectives: Annotated[ObjectivesConfig, BeforeValidator(ObjectivesConfig.of)] = ObjectivesConfig.of({})
    training: TrainingConfig = TrainingConfig()
    search: SearchConfig = SearchConfig()
    scoring: ScoringSection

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
            case {"model": {"decoder": str(kind) | {"type": str(kind)} as decoder}} if kind in DECODERS:
                config, text = DECODERS[kind].Config, values.get("text", {})
                if issubclass(config, BorrowingDecoder.Config) and isinstance(text, dict):
                    given = decoder.get("model") if isinstance(decoder, dict) else None
                    model = given or config.model_fields["model"].default
                    return values | {"text": text | {"tokens": "pretrained", "wordpiece_model": model}}
        return values

    @model_validator(mode="before")
    @classmethod
    def _keep_only_some_streams(cls, values: Any) -> Any:
        """`only_streams` drops the others, whether they are extracted or read in place. It is not saved."""
        if not isinstance(values, dict) or "only_streams" not in values:
            return values
        values = dict(values)
        if (kept := values.pop("only_streams")) is None:
            return values
        if not (isinstance(kept, list) and kept):
            raise ValueError("`only_streams` must be a list of streams, as in [appearance]")
        for section, key in [("recipe", "streams"), ("recipe", "sampling"), ("data", "features")]:
            if isinstance(own := values.get(section), dict) and isinstance(own.get(key), dict):
                names = list(without_nulls(own[key]))
                if key != "sampling" and (absent := [name for name in kept if name not in names]):
                    raise ValueError(f"`only_streams` names {absent[0]!r}, but {section}.{key} has {names}")
                values[section] = own | {key: {name: own[key][name] for name in names if name in kept}}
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
    def _the_model_has_what_it_needs(self) -> Self:
        model, corpus, stream = self.model, self.caption_corpus, self.model.settings.text_stream
        model.require_room_for(max(self.text.max_tokens, self.search.max_tokens))
        require_pairable(model, self.recipe)
        if corpus.text_only and not model.settings.learns_from_text:
            raise ValueError("caption_corpus.text_only needs a model in which text can stand in for video")
        if corpus.annotations and not model.kind.uses_corpus:
            raise ValueError("caption_corpus.annotations needs a kind of model that has a caption corpus")
        if stream and not (self.recipe and hasattr(self.recipe.streams.get(stream), "model")):
            raise ValueError(
                f"model.{model.kind_name}.stream is {stream!r}, which must be a CLIP or X-CLIP stream of "
                "`recipe`, or a SigLIP one: its model embeds the captions"
            )
        if self.search.consensus == "retrieved" and not model.settings.reranks:
            raise ValueError(NO_RERANKING)
        if self.text.tokens == "pretrained" and self.text.word_vectors:
            raise ValueError("a pretrained decoder has its own embeddings, so drop text.word_vectors")
        if self.training.folds and (corpus.text_only or not model.decoder or self.data.joined):
            raise ValueError("training.folds needs a decoder that learns from the clips as they are")
        if self.data.learn_test and not self.training.folds:
            raise ValueError("data.learn_test needs training.folds, which then score the test clips")
        if self.start_from and self.start_from.adapt and (corpus.annotations or corpus.text_only):
            raise ValueError("start_from.adapt keeps that model's corpus, so leave `caption_corpus` out")
        if self.start_from and not self.model.decoder:
            raise ValueError("a model without a decoder has no weights, so set `start_from` to null")
        return self

    @classmethod
    def load(cls, source: Settings, overrides: Sequence[str] = ()) -> Self:
        origin = origin_of(source, overrides)
        if (
            isinstance(source, str | Path)
            and (run := Run(Path(source).parent)).exists()
            and run.config == Path(source)
        ):
            source = run.settings()  # it may be of an earlier release
        return cls.with_plugins(load_yaml(source, overrides), origin)

    @classmethod
    def with_plugins(cls, values: dict[str, Any], origin: str) -> Self:
        """Like `parse`, but it first runs the files under `plugins`. Only a user's own settings come here."""
        for file in values.get("plugins") or ():
            load_plugin(file)
        return cls.parse(values, origin)

    @classmethod
    def of_run(cls, run: Run) -> Self:
        """What the run was started with. Any plug-ins that it names must have been loaded."""
        return cls.parse(run.settings(), run.config)

    def with_earlier_defaults(self, run: Run | None = None) -> Self:
        """Where a default has changed, keep that of the resumed run, or of the encoder started from."""
        if run and run.state.exists() and run.exists():
            return with_defaults_of(self, run.settings())
        if (start := self.start_from) and "encoder" in start.parts:
            with suppress(LfanError):  # `check_sources` reports it
                return with_defaults_of(self, read_description(start.folder).plain())
        return self

    def load_plugins(self) -> None:
        for file in self.plugins:
            load_plugin(file)

    def with_store(self, store: str | Path | None = None) -> Self:
        """That store, or its own, as an absolute path, so that the saved config finds it from any folder."""
        store = store or self.data.store
        data = self.data.model_copy(update={"store": store and str(Path(store).expanduser().absolute())})
        return self.model_copy(update={"data": data})
