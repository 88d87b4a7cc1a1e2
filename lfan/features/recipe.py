"""A recipe: when a video is sampled, and which extractor makes each stream."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from lfan.config.schema import chosen_from, differences, suggest, without_nulls
from lfan.features.extractors import EXTRACTORS
from lfan.features.extractors.base import Extractor
from lfan.features.frames import Sampling
from lfan.runtime.errors import LfanError
from lfan.structures import StreamName

ExtractorChoice = Annotated[Extractor.Config, chosen_from(EXTRACTORS)]


class _Extraction(Sampling):
    dtype: Literal["float16", "float32"] = "float16"
    mixed_precision: bool = False  # run the extractors in bfloat16, where the hardware has it


class StreamRecipe(_Extraction):
    """The part of a recipe that decides one stream."""

    extractor: ExtractorChoice

    def require_same(self, stored: dict[str, Any], folder: Path) -> None:
        """Refuse to mix these features with those in `folder`, made by `stored`."""
        # Parsing fills in the settings that were added after the store was written.
        held = StreamRecipe.parse(stored, folder / "recipe.json")
        if changes := [phrase for _, phrase in differences(held.plain(), self.plain())]:
            raise LfanError(
                f"{folder} holds features of another recipe: {'; '.join(changes)}. "
                "Use another store or another stream name, or delete that folder."
            )


class Recipe(_Extraction):
    streams: dict[StreamName, ExtractorChoice] = Field(min_length=1)
    # By stream, in place of `frames` and `fps`. It is no key of the extractor, which may have its own `fps`.
    sampling: dict[StreamName, Sampling] = Field(default={}, exclude_if=lambda own: not own)

    @field_validator("streams", "sampling", mode="before")
    @classmethod
    def _drop_removed_streams(cls, streams: Any) -> Any:
        return without_nulls(streams)

    @model_validator(mode="after")
    def _samples_its_streams(self) -> Self:
        for name, own in self.sampling.items():
            if name not in self.streams:
                raise ValueError(f"sampling.{name} names no stream. {suggest(name, self.streams)}")
            if "frames" not in own.model_fields_set:
                raise ValueError(f"sampling.{name} needs `frames`")
        return self

    def of_stream(self, name: str) -> StreamRecipe:
        shared = {key: getattr(self, key) for key in _Extraction.model_fields}
        return StreamRecipe(**shared | dict(self.sampling.get(name, {})), extractor=self.streams[name])
