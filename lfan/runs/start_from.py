"""An experiment's `start_from` section: weights taken from another run."""

from pathlib import Path
from typing import Literal

from pydantic import Field

from lfan.config.schema import Config
from lfan.runs.saved_model import SavedModel
from lfan.runtime.errors import LfanError, some_of
from lfan.training.learner import Learner

# The weights that go with each part. An encoder expects its own input scaling.
PREFIXES = {
    "encoder": ("encoder.", "inputs."),
    "decoder": ("decoder.", "retrieved."),
    "objectives": ("objectives.",),
    "gloss_head": ("objectives.gloss_ctc.",),
}


class StartConfig(Config):
    """`run` is relative to the working folder."""

    run: str
    parts: list[Literal["encoder", "decoder", "objectives", "gloss_head"]] = Field(
        default=["encoder", "decoder"], min_length=1
    )


def copy_parts(start: StartConfig, saved: SavedModel, learner: Learner) -> None:
    """Into `learner`, which `saved` describes."""
    donor, remedy = (
        SavedModel.read(Path(start.run)),
        "Make the two match, or leave that part out of start_from.parts.",
    )
    glosses = ("glosses", donor.description.glosses, saved.description.glosses)
    # Weights of the right shape would still mean other things if these differed.
    meanings = {
        "encoder": ("streams", donor.description.streams, saved.description.streams),
        "decoder": ("vocabulary", donor.vocabulary.tokens, saved.vocabulary.tokens),
        "objectives": glosses,
        "gloss_head": glosses,
    }
    for part in start.parts:
        what, theirs, ours = meanings[part]
        if theirs != ours:
            raise LfanError(f"The {part} of {start.run} and this one differ in their {what}. {remedy}")

    prefixes = tuple(prefix for part in start.parts for prefix in PREFIXES[part])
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
