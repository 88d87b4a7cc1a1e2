"""Features in, ranked captions out. Training, evaluation and `lfan caption` all go through this class."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import TYPE_CHECKING, ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lfan.config import schema
from lfan.data.batches import stack_videos, to_device
from lfan.decoding.search import SearchConfig, search
from lfan.kinds.corpus import CaptionCorpus
from lfan.kinds.material import Material
from lfan.metrics import cider
from lfan.metrics.cider import Rarity
from lfan.models.decoders import DECODERS
from lfan.models.decoders.base import Decoder
from lfan.models.encoders import ENCODERS
from lfan.models.encoders.base import Encoder
from lfan.models.layers.inputs import InputTransform
from lfan.ranking.corrections import STREAM, Corrections
from lfan.ranking.ranker import Candidate, Ranker, best_first
from lfan.runtime.devices import mixed_precision
from lfan.runtime.errors import LfanError
from lfan.runtime.products import fast_products
from lfan.structures import Encoded, EncodedWidths, Features, Streams, StreamShape
from lfan.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from lfan.kinds.config import ModelConfig

HYPOTHESES_AT_ONCE = 1024  # bounds the memory of a search with many samples
NO_RERANKING = (
    "search.consensus=retrieved needs a model that looks up the nearest entries of a caption corpus, with "
    "several captions for each. Set it to true or false"
)


class Network(nn.Module):
    """An encoder and a decoder, which is the plain kind of model. A subclass is another kind.

    A kind writes any of `build`, `fit`, `adapt`, `encode`, `find` and `propose`. Its parameters and buffers
    are saved with the model. `video_ids`, where taken, keep a clip from looking up its own captions.
    """

    class Config(schema.Config):
        """The kind's section of `model`, with what the kind needs and can do under these settings."""

        @property
        def text_stream(self) -> str | None:
            """The stream whose extractor must embed text too."""
            return None

        @property
        def learns_from_text(self) -> bool:
            """Whether `encode` can do without streams, given the ids of entries."""
            return False

        @property
        def encodes_frames(self) -> bool:
            """Whether the encoder reads the video's own frames."""
            return True

        @property
        def reranks(self) -> bool:
            """Whether its candidates name their `nearest` entries."""
            return False

        def check(self, model: "ModelConfig") -> None:
            """Raise ValueError if the rest of `model` doesn't suit. Without a decoder, nothing is trained."""
            if not model.decoder:
                raise ValueError("this kind of model needs a `decoder`")

    uses_corpus: ClassVar = False
    corpus_has_clips: ClassVar = False  # the training clips join the corpus, and it knows them by sight
    gram_orders: ClassVar = cider.ORDERS  # of the document frequencies that consensus weighs with
    faintest_phrase: ClassVar = 0.0  # that the corpus's profiles keep
    finetuning: ClassVar[tuple[str, ...]] = ()  # overrides of `lfan finetune`'s experiment
    # The weights that go with each of `start_from.parts`. An encoder expects its own input scaling.
    parts: ClassVar = {"encoder": ("encoder.", "inputs."), "decoder": ("decoder.", "retrieved.")}

    def __init__(
        self,
        config: "ModelConfig",
        streams: Mapping[str, StreamShape],
        vocabulary: Vocabulary,
        rarity: Rarity,
        corpus: CaptionCorpus,
    ) -> None:
        super().__init__()
        self.config, self.settings, self.streams = config, config.settings, streams
        self.vocabulary, self.rarity, self.corpus = vocabulary, rarity, corpus
        self.attends_to_frames = config.decoder is not None and self.settings.encodes_frames
        self.corrections = Corrections()
        self.build()

    def keep(self, corrections: Corrections) -> None:
        """For captioning only. The digest joins the weights, by which a library tells models apart."""
        self.corrections = corrections
        self.register_buffer("corrections_digest", torch.tensor(list(corrections.digest())))

    def build(self) -> None:
        """Make every layer and buffer, with random or empty values."""
        self.build_decoder(self.build_encoder(self.streams).widths)

    def build_encoder(self, streams: Mapping[str, StreamShape]) -> Encoder:
        self.inputs = InputTransform(self.config.inputs, streams)
        self.encoder: Encoder = ENCODERS[self.config.encoder.type](self.config.encoder, streams)
        return self.encoder

    def build_decoder(self, widths: EncodedWidths) -> None:
        config = self.config.decoder
        assert config
        self.decoder: Decoder = DECODERS[config.type](config, widths, len(self.vocabulary.tokens))
        self.decoder.special_ids = self.vocabulary.special_ids
        self.attends_to_frames &= self.decoder.shows_attention

    def fit(self, material: Material) -> None:
        """Fill in what comes from the data, before any training."""

    def adapt(self, material: Material) -> None:
        """In place of `fit`, after a trained model's weights were copied. The clips are the last entries."""

    def untrained(self, weights: Mapping[str, Tensor]) -> tuple[str, ...]:
        """Prefixes of those of a model's `weights` that mean nothing, and that adapting starts afresh."""
        return ()

    @property
    def device(self) -> torch.device:
        return next(chain(self.parameters(), self.buffers())).device

    def forward(self, streams: Streams, targets: Tensor) -> Tensor:
        return self.token_logits(self.encode(streams), targets)

    def encode(self, streams: Streams, video_ids: Sequence[str] = ()) -> Encoded:
        return self.encoder(self.inputs(streams))

    def token_logits(self, encoded: Encoded, targets: Tensor, places: Tensor | None = None) -> Tensor:
        """Teacher-forced logits [real tokens, V] of `targets` [B, C, L], leaving out their padding.

        `places` [real tokens] index the flattened targets. Without them, a GPU must stop to count.
        """
        special = self.decoder.special_ids
        states = self.decoder(encoded, F.pad(targets[..., :-1], (1, 0), value=special.start))
        real = states[targets != special.pad] if places is None else states.flatten(0, 2)[places]
        return self.decoder.logits(real)

    def find(self, streams: Streams, video_ids: Sequence[str], config: SearchConfig) -> dict[str, Tensor]:
        """The search's `tokens` [B, C, L] and `scores` [B, C]. It is all tensor work, so it can be exported.

        A kind may add a `Candidate`'s `confidence` and `match` [B, C], `word_shares` [B, V] and `nearest`.
        """
        with mixed_precision(config.mixed_precision, self.device):
            found = search(self.decoder, self.encode(streams, video_ids), config)._asdict()
        if self.decoder.is_calibrated:  # the geometric mean of its tokens' probabilities
            lengths = (found["tokens"] != self.vocabulary.special_ids.pad).sum(dim=-1)
            found["confidence"] = (found["scores"] * lengths ** (config.length_penalty - 1)).exp()
        return found

    def propose(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        """At least one candidate for each video."""
        if not self.config.decoder:
            return self.retrieve(streams, video_ids, config)
        found = self.find(streams, video_ids, config)
        return self.ranker.candidates({name: it.numpy(force=True) for name, it in found.items()})

    def retrieve(
        self, streams: Streams, video_ids: Sequence[str], config: SearchConfig
    ) -> list[list[Candidate]]:
        """What a kind that needs no decoder proposes without one."""
        raise NotImplementedError

    @property
    def ranker(self) -> Ranker:
        return Ranker(self.vocabulary, self.rarity, self.corpus.profiles)

    def nearest_entries(self, streams: Streams, video_ids: Sequence[str] = ()) -> list[list[int]]:
        """The numbers of the corpus's entries that each video consults, nearest first."""
        return [[] for _ in next(iter(streams.values())).values]

    def require_searchable(self, config: SearchConfig) -> None:
        can_rerank = self.settings.reranks and (len(self.corpus.profiles.keys) or self.corpus.pictured)
        if config.consensus == "retrieved" and not can_rerank:
            raise LfanError(f"{NO_RERANKING}.")

    @torch.no_grad()
    @fast_products()
    def rank(
        self, videos: Sequence[Mapping[str, Features]], config: SearchConfig, video_ids: Sequence[str] = ()
    ) -> list[list[Candidate]]:
        """Each video's distinct captions, best first. A correction comes first, with the best one's score."""
        self.eval().require_searchable(config)
        if not self.config.decoder:
            config = config.model_copy(update={"samples": 0})  # it draws none, so all its candidates vote
        corrected = list(map(self.corrections.caption_of, videos))
        videos = [{name: it for name, it in video.items() if name != STREAM} for video in videos]
        step = max(1, HYPOTHESES_AT_ONCE // (config.beam + config.samples))
        ranked: list[list[Candidate]] = []
        for first in range(0, len(videos), step):
            streams = to_device(stack_videos(videos[first : first + step]), self.device)
            groups = self.propose(streams, video_ids[first : first + step], config)
            ranked += self.ranker.rescored(groups, config) if config.consensus else groups
        return list(map(best_first, ranked, corrected))
