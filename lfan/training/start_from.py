"""An experiment's `start_from` section: weights taken from another run."""

import re
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from lfan.checkpoint.finding import model_folder
from lfan.checkpoint.model_folder import Checkpoint
from lfan.config.schema import Config
from lfan.runtime.errors import LfanError, some_of
from lfan.training.learner import Learner


class StartConfig(Config):
    """`run` is relative to the working folder. It may also be a starter's name or a Hub id."""

    run: str
    parts: list[str] = Field(default=["encoder", "decoder"], min_length=1)
    # Take the whole model with its vocabulary and what it retrieves from, and add the training clips' own.
    adapt: bool = False
    rename: dict[str, str] = Field(default={})  # with `adapt`, words of that model to write as others

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if unknown := [it for it in self.parts if not re.fullmatch(r"(en|de)coder|objectives(\.\w+)?", it)]:
            raise ValueError(
                f"unknown part {unknown[0]!r}. Choose from encoder, decoder and objectives, or name one "
                "objective, as in objectives.gloss_ctc"
            )
        if self.adapt and set(self.parts) != {"encoder", "decoder"}:
            raise ValueError("`adapt` takes the whole model, so leave `parts` out")
        if self.rename and not self.adapt:
            raise ValueError("`rename` needs `adapt: true`")
        return self

    @property
    def folder(self) -> Path:
        # `runs/first` looks like a Hub id. If `runs` is a folder here, that is what was meant.
        is_local = "/" in self.run and (Path(self.run).parent.exists() or not self.adapt)
        return Path(self.run) if is_local else model_folder(self.run)


def copy_parts(start: StartConfig, new: Checkpoint, learner: Learner) -> None:
    """Into `learner`, which `new` describes."""
    donor, remedy = (
        Checkpoint.read(start.folder),
        "Make the two match, or leave that part out of start_from.parts.",
    )
    # Weights of the right shape would still mean other things if these differed.
    meanings = {
        "encoder": ("streams", donor.description.streams, new.description.streams),
        "decoder": ("vocabulary", donor.vocabulary.tokens, new.vocabulary.tokens),
        "objectives": ("glosses", donor.description.glosses, new.description.glosses),
    }
    for part in start.parts:
        what, theirs, ours = meanings[part.partition(".")[0]]
        if theirs != ours:
            raise LfanError(f"The {part} of {start.run} and this one differ in their {what}. {remedy}")
        if "." in part and not donor.weights_below(f"{part}."):
            raise LfanError(f"{start.run} has no weights of {part}. Correct start_from.parts.")

    prefixes = tuple(each for part in start.parts for each in learner.model.parts.get(part, [f"{part}."]))
    given, wanted = (
        {name: tensor for name, tensor in weights.items() if name.startswith(prefixes)}
        for weights in (donor.weights, learner.weights())
    )
    if unmatched := [
        name
        for name in {**wanted, **given}
        if name not in given or name not in wanted or given[name].shape != wanted[name].shape
    ]:
        raise LfanError(
            f"These weights of {start.run} and this model don't match: {some_of(unmatched)}. {remedy}"
        )
    learner.load_weights(given, strict=False)
