"""A vision tower's tokens for its own language model: all of them, or as many as one frame has."""

from collections.abc import Mapping
from typing import Literal

from pydantic import PositiveInt

from lfan.models.encoders.base import Encoder
from lfan.models.encoders.lfan.latent import LatentGraph
from lfan.models.encoders.sequences import one_sequence, one_sequence_widths
from lfan.models.layers.masking import masked_mean
from lfan.runtime.errors import LfanError
from lfan.structures import Encoded, Memory, Streams, StreamShape


class TokensEncoder(Encoder):
    """What it gives stays in the tower's space, so a language model reads it without an adapter."""

    class Config(Encoder.Config):
        # `mean` averages each place in the picture over the frames. `latent` is LFAN's latent graph.
        reduce: Literal["mean", "latent"] | None = None
        latent_nodes: PositiveInt = 16

    reads_tokens = True

    def __init__(self, config: Config, streams: Mapping[str, StreamShape]) -> None:
        super().__init__()
        if [shape.kind for shape in streams.values()] != ["tokens"]:
            raise LfanError("The tokens encoder reads one stream, of tokens, as vision_language makes.")
        (shape,) = streams.values()
        self.reduce, self.widths = config.reduce, one_sequence_widths(shape.width)
        if config.reduce == "latent":
            self.latent = LatentGraph(shape.width, config.latent_nodes, 0, "softmax", True, True)

    def forward(self, streams: Streams) -> Encoded:
        (stream,) = streams.values()
        values, mask = stream.values, stream.mask  # [B, T, N, D] and [B, T, N]
        frames = Memory(masked_mean(values, mask), mask.any(dim=2))
        if self.reduce == "mean":
            return one_sequence(Memory(masked_mean(values.transpose(1, 2), mask.mT), mask.any(dim=1)), frames)
        tokens = Memory(values.flatten(1, 2), mask.flatten(1), pictures=values.shape[1])
        if self.reduce == "latent":
            nodes = self.latent(tokens.values, tokens.mask)
            scale = masked_mean(tokens.values.square(), tokens.mask).mean(dim=1).sqrt()  # it normalises
            return one_sequence(Memory(nodes.values * scale[:, None, None], nodes.mask), frames)
        if not mask.all():
            raise LfanError(
                "A chat shows every video as the same number of pictures. Take `fps` out of the recipe, or "
                "set model.encoder.reduce."
            )
        return one_sequence(tokens, frames)
