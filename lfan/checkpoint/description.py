"""`model.json`: an experiment's `model` and `search` sections, with what the data decided."""

from collections.abc import Mapping
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from lfan.checkpoint.upgrade import FORMAT_VERSION
from lfan.config.changes import MayChange
from lfan.config.schema import Config, without_nulls
from lfan.decoding.search import SearchConfig
from lfan.features.recipe import Recipe
from lfan.kinds.config import ModelConfig, ModelSection
from lfan.models.encoders import ENCODERS
from lfan.runtime.errors import LfanError
from lfan.structures import StreamShape


class Description(Config):
    format_version: int = FORMAT_VERSION
    recipe: Annotated[
        Recipe | None, MayChange("caption", only=("streams.*.model", "streams.*.weights", "streams.*.int8"))
    ]
    # Of the extractors, by stream, where known.
    weights_digests: Annotated[dict[str, str], BeforeValidator(without_nulls), MayChange("caption")] = Field(
        default={}
    )
    streams: dict[str, StreamShape]
    model: Annotated[
        ModelSection,
        MayChange("caption", only=("decoder.model", "decoder.prompt", "decoder.mixed_precision")),
    ]
    search: Annotated[SearchConfig, MayChange("caption")]
    glosses: tuple[str, ...] = ()  # the gloss head's classes, after the blank
    # The data and earlier models that went into it, whose terms apply. Older models did not record them.
    made_from: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.recipe and {*self.streams, *self.weights_digests} - set(self.recipe.streams):
            raise ValueError("`streams` names one that the recipe does not make")
        self.model.require_room_for(self.search.max_tokens)
        require_pairable(self.model, self.recipe)
        tokens = [name for name, shape in self.streams.items() if shape.kind == "tokens"]
        if tokens and not ENCODERS[self.model.encoder.type].reads_tokens:
            raise LfanError(
                f"The {self.model.encoder.type} encoder does not read tokens, which {tokens[0]!r} has. Set "
                "that stream to null, or choose an encoder with `reads_tokens`, such as transformer."
            )
        return self

    def require_same_weights(self, digests: Mapping[str, str]) -> None:
        """`digests` are those of the extractors that make the features now."""
        for stream, digest in digests.items():
            if self.weights_digests.get(stream, digest) != digest:
                raise LfanError(
                    f"The weights of the {stream!r} extractor have changed since this model was trained, so "
                    "its features would mean something else. Restore them, or train again. If they are the "
                    f"same weights in another kind of file, set weights_digests.{stream}=null."
                )


def require_pairable(model: ModelConfig, recipe: Recipe | None) -> None:
    """By the recipe, since two samplings may agree on one video and differ on the next."""
    streams = [recipe.of_stream(name) for name in recipe.streams] if recipe and model.decoder else []
    if len({(each.frames, each.fps) for each in streams}) > 1 and ENCODERS[model.encoder.type].pairs_frames:
        raise LfanError(
            f"The {model.encoder.type} encoder pairs the streams frame by frame, but recipe.sampling gives "
            "them different times. Remove that, or choose another encoder, such as transformer."
        )
