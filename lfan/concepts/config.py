"""An experiment's `model.concepts` section."""

from typing import Literal, get_args

from pydantic import Field, PositiveFloat, PositiveInt

from lfan.config.schema import Config
from lfan.structures import StreamName

# What the detector may weigh: a word's own likeness to the clip, and to its best frame; its use in the
# entries whose words suit the clip; and its use for the training clips that look like this one.
Evidence = Literal["clip", "frames", "texts", "pictures"]


class ConceptConfig(Config):
    stream: StreamName  # made by a model that embeds text too
    prompt: str = Field(default="a video of a {}", pattern=r"^[^{}]*\{\}[^{}]*$")  # how a word is embedded
    count: PositiveInt = 20  # words that the decoder reads
    emphasis: PositiveFloat = 1.5  # on detected shares, which are more hedged than those of a known text
    evidence: tuple[Evidence, ...] = get_args(Evidence)
    align: bool = True  # learn the gap between pictures and words from the training clips
    neighbours: PositiveInt = 6  # of each kind, whose phrases `search.consensus: retrieved` agrees with
    blur: PositiveInt = 3  # in text-only training, an entry's words are mixed with up to this many entries'
    confidence: bool = True
    # By the caption for a picture that shows no scene, descriptions of such pictures.
    blanks: dict[str, tuple[str, ...]] = Field(default={})
    blank_likeness: PositiveFloat = 0.19  # the cosine with one of those, above which a frame is blank
