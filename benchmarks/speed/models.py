"""The papers' models at full size, on random weights and features, with MSVD's real caption lengths."""

import random
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from lfan.config.loading import load_yaml
from lfan.config.paths import data_root
from lfan.data.batches import to_device
from lfan.data.formats.records import read_records
from lfan.decoding.search import SearchConfig, beam_search
from lfan.kinds import Network
from lfan.kinds.config import ModelConfig
from lfan.kinds.corpus import CaptionCorpus
from lfan.metrics.cider import Rarity
from lfan.models.decoders.base import Decoder, Step
from lfan.runtime.devices import mixed_precision
from lfan.structures import Encoded, Stream, Streams, StreamShape
from lfan.text.vocabulary import Vocabulary
from lfan.training.config import TrainingConfig
from lfan.training.optimisation import Optimiser

from . import peer_ways
from .work import END, PAD, UNKNOWN, Setting, Work

CAPTIONS_PER_VIDEO, BEAM = 8, 5


class Paper(NamedTuple):
    streams: dict[str, tuple[int, ...]]  # one video's shapes
    vocabulary: int
    positions: int  # to which the peers pad


PAPERS = {
    "lfan": Paper({"appearance": (26, 1536), "motion": (26, 1024), "regions": (26, 36, 2048)}, 7351, 26),
    "st2": Paper({"appearance": (20, 512)}, 30522, 48),
}


def training(paper: str, setting: Setting) -> Work:
    def loss(model: Network, streams: Streams, targets: Tensor) -> Tensor:
        places = (targets != PAD).flatten().nonzero()[:, 0]
        targets, places = (each.to(setting.device, non_blocking=True) for each in (targets, places))
        with mixed_precision(setting.bfloat16, setting.device):
            logits = model.token_logits(model.encode(streams), targets, places)
            return F.cross_entropy(logits, targets.take(places))

    return _steps(paper, setting, CAPTIONS_PER_VIDEO, loss)


def peer_training(paper: str, setting: Setting) -> Work:
    def loss(model: Network, streams: Streams, targets: Tensor) -> Tensor:
        padded = F.pad(targets, (0, PAPERS[paper].positions - targets.shape[-1]), value=PAD)
        return peer_ways.loss(model, streams, padded.to(setting.device))

    return _steps(paper, setting, 1, loss)


def searching(paper: str, setting: Setting) -> Work:
    def search(decoder: Decoder, encoded: Encoded, lengths: Tensor) -> Tensor:
        return beam_search(EndingAt(decoder, lengths), encoded, SearchConfig(beam=BEAM)).tokens

    return _searches(paper, setting, search)


def peer_searching(paper: str, setting: Setting) -> Work:
    search = peer_ways.search_slot_by_slot if paper == "lfan" else peer_ways.search_without_cache
    return _searches(paper, setting, lambda *given: search(*given, BEAM))


class EndingAt(Decoder):
    """Random weights would never stop, so each video's captions are ended at a given length."""

    def __init__(self, decoder: Decoder, lengths: Tensor) -> None:
        super().__init__()
        self.decoder, self.lengths = decoder, lengths

    def start(self, encoded: Encoded, hypotheses: int) -> Any:
        return self.decoder.start(encoded, hypotheses), self.lengths

    def step(self, state: Any, previous: Tensor) -> Step:
        inner, left = state
        logits, inner, attention = self.decoder.step(inner, previous)
        return Step(peer_ways.end_where(logits, left <= 0), (inner, left - 1), attention)

    def reorder(self, state: Any, parents: Tensor) -> Any:
        return self.decoder.reorder(state[0], parents), state[1]

    def keep(self, state: Any, going: Tensor) -> Any:
        return (kept := self.decoder.keep(state[0], going)) and (kept, state[1][going])


def _steps(
    paper: str, setting: Setting, captions: int, loss: Callable[[Network, Streams, Tensor], Tensor]
) -> Work:
    model, streams = _build(paper, setting.device, setting.videos)
    config, chance = TrainingConfig(), random.Random(0)
    optimiser = Optimiser(dict(model.named_parameters()), config)

    def work() -> int:
        lengths = _lengths(setting, chance, captions).view(setting.videos, captions, 1)
        places = torch.arange(int(lengths.max()) + 1)
        words = torch.randint(UNKNOWN + 1, PAPERS[paper].vocabulary, (setting.videos, captions, len(places)))
        targets = words.masked_fill(places == lengths, END).masked_fill(places > lengths, PAD)
        loss(model, to_device(streams, setting.device), targets).backward()
        optimiser.step()
        return setting.videos * captions

    return work


def _searches(paper: str, setting: Setting, search: Callable[[Any, Encoded, Tensor], object]) -> Work:
    (model, streams), chance = _build(paper, setting.device, setting.videos), random.Random(0)
    model.eval()

    @torch.no_grad()
    def work() -> int:
        with mixed_precision(setting.bfloat16, setting.device):
            encoded = model.encode(to_device(streams, setting.device))
            search(model.decoder, encoded, _lengths(setting, chance, 1).to(setting.device))
        return setting.videos

    return work


def _build(paper: str, device: torch.device, videos: int) -> tuple[Network, Streams]:
    """The features are float16 and already on the device, for both sides."""
    base = f"{paper}-paper"
    streams, shapes = {}, {}
    for name, shape in PAPERS[paper].streams.items():
        values = torch.randn(videos, *shape, device=device, dtype=torch.float16)
        axes, shapes[name] = (
            values.shape[:-1],
            StreamShape(shape[-1], "regions" if len(shape) == 3 else "frames"),
        )
        boxes = torch.rand(*axes, 2, 2, device=device).sort(dim=-2).values.flatten(-2)
        mask = torch.ones(axes, dtype=torch.bool, device=device)
        streams[name] = Stream(values, mask, boxes if shapes[name].regions else None)
    config = ModelConfig.parse(load_yaml(base, ())["model"], base)
    vocabulary = Vocabulary([str(number) for number in range(UNKNOWN + 1, PAPERS[paper].vocabulary)])
    return Network(config, shapes, vocabulary, Rarity.of([[[END]]]), CaptionCorpus()).to(device), streams


def _lengths(setting: Setting, chance: random.Random, per_video: int) -> Tensor:
    if setting.same_batch:
        chance.seed(0)
    return torch.tensor(chance.choices(_real_lengths(), k=setting.videos * per_video)).clamp(1, 25)


@cache
def _real_lengths() -> list[int]:
    records = read_records(data_root() / "msvd/sents_train_lc_nopunc.txt", "utf-8")
    return [len(record.caption.split()) for record in records]
