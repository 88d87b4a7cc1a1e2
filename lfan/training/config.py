"""An experiment's `training` section. The defaults are the LFAN paper's."""

from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from lfan.config.changes import OPERATIONAL, MayChange
from lfan.config.schema import Config, Probability


class TrainingConfig(Config):
    epochs: Annotated[PositiveInt, MayChange("resume")] = 60
    # Stop after this many epochs without a better validation score.
    patience: Annotated[PositiveInt | None, MayChange("resume")] = None
    # Choose up to `epochs` by this many folds of the training and validation clips, and then train on both.
    folds: int | None = Field(default=None, ge=2)
    videos_per_batch: PositiveInt = 32  # over all processes
    captions_per_video: PositiveInt = 8
    # Accumulate each batch's gradient over this many parts of it.
    micro_batches: Annotated[PositiveInt, MayChange("resume")] = 1

    evaluation_batch: Annotated[PositiveInt, OPERATIONAL] = 128
    workers: Annotated[NonNegativeInt, OPERATIONAL] = 0  # processes that read batches
    cache_mib: Annotated[NonNegativeInt, OPERATIONAL] = 2048  # of features, kept in each process's memory
    trackers: Annotated[tuple[Literal["tensorboard", "wandb"], ...], OPERATIONAL] = ()
    save_minutes: Annotated[NonNegativeFloat, OPERATIONAL] = 5  # between checkpoints within an epoch

    lr: PositiveFloat = 1e-4
    part_lr: dict[str, PositiveFloat] = Field(default={})  # in place of `lr`, by the name of a part
    frozen: tuple[str, ...] = ()  # parts that are not trained
    schedule: Literal["halving", "linear"] = "halving"
    halve_every: PositiveInt = 5  # epochs
    warmup: Probability = 0.0  # share of all steps
    weight_decay: NonNegativeFloat = 0.0
    clip_value: PositiveFloat = 10.0
    average_weights: Probability | None = None  # keep a moving average with this decay a step, and use that

    mixed_precision: bool = False  # compute in bfloat16, where the hardware has it
    saved_dtype: Literal["float32", "float16"] = "float32"  # of the model folder's weights

    @field_validator("part_lr", mode="before")
    @classmethod
    def _join_nested_names(cls, rates: Any) -> Any:
        """The override `training.part_lr.decoder.embedding=1e-5` arrives as nested sections."""
        if not isinstance(rates, dict):
            return rates
        joined: dict[str, Any] = {}
        for name, rate in rates.items():
            below = cls._join_nested_names(rate)
            joined |= (
                {f"{name}.{key}": it for key, it in below.items()}
                if isinstance(below, dict)
                else {name: rate}
            )
        return {name: rate for name, rate in joined.items() if rate is not None}
