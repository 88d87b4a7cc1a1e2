"""An experiment's `model` section, and `model.json`, which adds what the data decided."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from lfan.concepts.config import ConceptConfig
from lfan.config.changes import MayChange
from lfan.config.schema import Config
from lfan.decoding.search import SearchConfig
from lfan.features.recipe import Recipe
from lfan.models.captioning import DECODER_CHOICE, ENCODER_CHOICE, ModelConfig
from lfan.models.decoders.base import Decoder
from lfan.models.encoders.base import Encoder
from lfan.models.layers.inputs import InputConfig
from lfan.retrieval.index import RetrievalConfig
from lfan.runtime.errors import LfanError
from lfan.structures import StreamShape

FORMAT_VERSION = 3


class ModelSection(Config):
    inputs: InputConfig = InputConfig()
    retrieval: RetrievalConfig | None = None
    concepts: ConceptConfig | None = None
    encoder: Annotated[Encoder.Config, ENCODER_CHOICE] = Field(default={}, validate_default=True)
    decoder: Annotated[Decoder.Config | None, DECODER_CHOICE] = Field(default={}, validate_default=True)

    @model_validator(mode="after")
    def _captions_come_from_somewhere(self) -> Self:
        if not self.decoder and not (self.retrieval and self.retrieval.neighbours):
            raise ValueError("without a `decoder`, captions are retrieved, so give `retrieval.neighbours`")
        if self.retrieval and self.concepts:
            raise ValueError("`concepts` retrieves in its own way, so set `retrieval` to null")
        if self.bridged and self.inputs.normalize:
            raise ValueError(
                "`retrieval.bridge` already scales what the encoder reads; drop `inputs.normalize`"
            )
        return self

    def at_revision(self, revision: str) -> Self:
        """So that a later commit of a pretrained decoder does not change this model."""
        assert self.decoder
        return self.model_copy(update={"decoder": self.decoder.model_copy(update={"revision": revision})})

    @property
    def corpus_stream(self) -> str | None:
        """The stream by which the model looks things up in a caption corpus, if it does."""
        return part.stream if (part := self.retrieval or self.concepts) else None

    @property
    def learns_from_text(self) -> bool:
        return self.bridged or bool(self.concepts)

    @property
    def bridged(self) -> bool:
        return bool(self.retrieval and self.retrieval.bridge)

    @property
    def network(self) -> ModelConfig | None:
        """What is trained. It is None where `decoder: null` asks for retrieval alone."""
        if not self.decoder:
            return None
        return ModelConfig(inputs=self.inputs, encoder=self.encoder, decoder=self.decoder)


class ModelDescription(Config):
    format_version: int = FORMAT_VERSION
    recipe: Annotated[
        Recipe | None, MayChange("caption", only=("streams.*.model", "streams.*.weights", "streams.*.int8"))
    ]
    weights_digests: dict[str, str] = Field(default={})  # of the extractors, by stream, where known
    streams: dict[str, StreamShape]
    model: ModelSection
    search: Annotated[SearchConfig, MayChange("caption")]
    glosses: tuple[str, ...] = ()  # the gloss head's classes, after the blank

    @model_validator(mode="after")
    def _streams_are_the_recipes(self) -> Self:
        if self.recipe and {*self.streams, *self.weights_digests} - set(self.recipe.streams):
            raise ValueError("`streams` names one that the recipe does not make")
        return self

    def require_same_weights(self, digests: Mapping[str, str]) -> None:
        """`digests` are those of the extractors that make the features now."""
        for stream, digest in digests.items():
            if self.weights_digests.get(stream, digest) != digest:
                raise LfanError(
                    f"The weights of the {stream!r} extractor have changed since this model was trained, so "
                    "its features would mean something else. Restore them, or train again."
                )
