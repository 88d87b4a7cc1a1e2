"""The `search` section of an experiment."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from lfan.config.schema import Config


class SearchConfig(Config):
    beam: PositiveInt = Field(default=5, le=10_000)  # 1 is greedy search
    samples: NonNegativeInt = Field(default=0, le=10_000)  # sampled hypotheses, beside the beam's
    temperature: PositiveFloat = 1.0  # of the samples
    max_tokens: PositiveInt = Field(default=26, le=10_000)
    # Hypotheses are ranked by log-probability / tokens ** length_penalty. Higher favours longer ones.
    length_penalty: NonNegativeFloat = 0.0
    no_repeat: int | None = Field(default=None, ge=2)  # no run of this many tokens may occur twice
    # Rank by agreement instead: with the other hypotheses, or with the nearest entries of the corpus.
    consensus: bool | Literal["retrieved"] = False
    fluency: NonNegativeFloat = 0.0  # agreement is multiplied by exp(the search's score) to this power
    # For a model that detects words, the part of retrieved agreement that is with the clip's own.
    match: float = Field(default=0.7, ge=0, le=1)
    # Without them, consensus halves a caption's score for each word that it says twice.
    echoes: bool = Field(default=True, exclude_if=lambda allowed: allowed)
    mixed_precision: bool = False  # compute in bfloat16, where the hardware has it
