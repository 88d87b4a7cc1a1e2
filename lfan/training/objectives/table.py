"""The objectives that an experiment can name, and its `objectives` section."""

from functools import cache
from typing import Any, Self

from pydantic import create_model, model_validator

from lfan.config.schema import Config
from lfan.config.tables import PartTable
from lfan.training.objectives.base import Objective

OBJECTIVES = PartTable(
    "lfan.objectives",
    Objective,
    {
        "cross_entropy": "lfan.training.objectives.cross_entropy:CrossEntropy",
        "self_critical": "lfan.training.objectives.self_critical:SelfCritical",
        "signcl": "lfan.training.objectives.signcl:SignCL",
        "gloss_ctc": "lfan.training.objectives.gloss_ctc:GlossCtc",
        "video_text": "lfan.training.objectives.video_text:VideoText",
        "word_detection": "lfan.training.objectives.word_detection:WordDetection",
    },
)


class ObjectivesConfig(Config):
    """It has a field for each built-in objective, and for each other one that the experiment names."""

    @classmethod
    def of(cls, section: Any) -> "ObjectivesConfig":
        named = sorted(name for name in section if name in OBJECTIVES) if isinstance(section, dict) else []
        names = dict.fromkeys([*OBJECTIVES.built_in, *named])
        return _with_fields(*((name, OBJECTIVES[name].Config) for name in names)).model_validate(section)

    @model_validator(mode="after")
    def _at_least_one(self) -> Self:
        if not self.active():
            raise ValueError("every objective is null; keep at least one")
        return self

    def active(self) -> dict[str, Objective.Config]:
        return {name: config for name, config in self if config is not None}


@cache  # configs are equal only if their classes are the same
def _with_fields(*objectives: tuple[str, type[Objective.Config]]) -> type[ObjectivesConfig]:
    fields: dict[str, Any] = {
        name: (config | None, config() if name == "cross_entropy" else None) for name, config in objectives
    }
    return create_model("ObjectivesConfig", __base__=ObjectivesConfig, **fields)
