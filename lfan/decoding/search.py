"""A video's hypotheses: those of beam search, and samples."""

from functools import cache

import numpy as np
import torch
from torch.nn import functional as F

from lfan.decoding.beam import beam_search
from lfan.decoding.config import SearchConfig
from lfan.decoding.hypotheses import Hypotheses
from lfan.decoding.sampling import sample, surprise_of_samples
from lfan.models.decoders.base import Decoder
from lfan.structures import Encoded

__all__ = ["Hypotheses", "SearchConfig", "beam_search", "sample", "search", "surprise_of_samples"]


def search(decoder: Decoder, encoded: Encoded, config: SearchConfig) -> Hypotheses:
    """The beam, best first, and then the samples."""
    found = [beam_search(decoder, encoded, config)]
    if config.samples:
        draws = torch.from_numpy(fixed_draws(config.max_tokens + 1, config.samples))
        found.append(sample(decoder, encoded, config, draws.to(encoded.pooled.device)))
    longest = max(part.tokens.shape[-1] for part in found)
    tokens = [
        F.pad(part.tokens, (0, longest - part.tokens.shape[-1]), value=decoder.special_ids.pad)
        for part in found
    ]
    return Hypotheses(torch.cat(tokens, dim=1), torch.cat([part.scores for part in found], dim=1))


@cache  # an export, in which nothing can be drawn, then finds them as constants
def fixed_draws(steps: int, samples: int) -> np.ndarray:
    """Every video gets the same draws, so that its caption depends neither on the batch nor on a seed."""
    return torch.rand(steps, 1, samples, generator=torch.Generator().manual_seed(0)).numpy()
