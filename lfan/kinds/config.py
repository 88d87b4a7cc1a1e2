"""An experiment's `model` section."""

from functools import cache
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, create_model, model_validator

from lfan.config.schema import Config, chosen_from, suggest
from lfan.kinds import KINDS, Network
from lfan.models.decoders import DECODERS
from lfan.models.decoders.base import Decoder
from lfan.models.encoders import ENCODERS
from lfan.models.encoders.base import Encoder
from lfan.models.layers.inputs import InputConfig


class ModelConfig(Config):
    """`of` adds a field for the kind of model that the section names. With none, it is a plain `Network`."""

    kind: ClassVar[type[Network]] = Network
    kind_name: ClassVar[str] = ""

    inputs: InputConfig = InputConfig()
    encoder: Annotated[Encoder.Config, chosen_from(ENCODERS, "lfan")] = Field(
        default={}, validate_default=True
    )
    decoder: Annotated[Decoder.Config | None, chosen_from(DECODERS, "recurrent")] = Field(
        default={}, validate_default=True
    )

    @classmethod
    def of(cls, section: Any) -> Any:
        if not isinstance(section, dict):
            return section
        shared = {key: value for key, value in section.items() if key in cls.model_fields}
        others = [key for key in section if key not in shared]
        if unknown := [str(key) for key in others if key not in KINDS]:
            raise ValueError(
                f"unknown key {unknown[0]!r}. {suggest(unknown[0], [*cls.model_fields, *KINDS])} "
                "A kind of model in a file of your own needs --plugin FILE."
            )
        match [name for name in others if section[name] is not None]:
            case []:
                return cls.model_validate(shared)
            case [name]:
                kind: Any = KINDS[name]  # mypy takes a module's class for unhashable
                return _of_kind(name, kind).model_validate(shared | {name: section[name]})
            case names:
                raise ValueError(f"a model is of one kind, so set all but one of {', '.join(names)} to null")

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        self.settings.check(self)
        return self

    @property
    def settings(self) -> Any:
        """The kind's own section."""
        return getattr(self, self.kind_name, Network.Config())

    def require_room_for(self, tokens: int) -> None:
        if tokens >= (positions := getattr(self.decoder, "max_positions", tokens + 1)):
            raise ValueError(
                f"captions may have {tokens} tokens, but with model.decoder.max_positions of {positions}, "
                f"the model writes at most {positions - 1}"
            )

    def at_revision(self, revision: str) -> Self:
        """So that a later commit of a pretrained decoder does not change this model."""
        assert self.decoder
        return self.model_copy(update={"decoder": self.decoder.model_copy(update={"revision": revision})})


ModelSection = Annotated[ModelConfig, BeforeValidator(ModelConfig.of)]


@cache  # configs are equal only if their classes are the same
def _of_kind(name: str, kind: type[Network]) -> type[ModelConfig]:
    field: dict[str, Any] = {name: (kind.Config, ...)}
    config = create_model("ModelConfig", __base__=ModelConfig, **field)
    config.kind, config.kind_name = kind, name
    return config
