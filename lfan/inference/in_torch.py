"""The captioner of a model folder: its network behind its extractors."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from lfan.checkpoint.model_folder import WEIGHTS, Checkpoint
from lfan.features.digests import weights_digests
from lfan.features.featurizer import Featurizer
from lfan.inference.captioner import Captioner
from lfan.inference.identity import model_digest
from lfan.ranking.ranker import Candidate
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.runtime.lanes import Pending
from lfan.video.reader import Video


class TorchCaptioner(Captioner):
    """`published` says how a vision-language model was named, which is all that identifies it."""

    def __init__(self, model: Checkpoint, device: str = "auto", published: str = "") -> None:
        self._description = description = model.description
        self._published = published
        if description.recipe is None:
            raise LfanError(
                "This model was trained on ready-made features and has no recipe, so it cannot caption raw "
                "video. Train it with the `recipe` that made those features; `lfan evaluate` needs none."
            )
        target, streams = pick_device(device), description.streams
        self._network, self._weights = model.network(device), model.folder / WEIGHTS
        self._featurizer = Featurizer(description.recipe, target)
        self._featurizer.load(streams)  # now, so that no other progress bar covers a download's
        description.require_same_weights(weights_digests(description.recipe, description.weights_digests))
        self._embed = self._featurizer.frame_embedder(name for name, it in streams.items() if not it.regions)

    def _read(self, clips: Sequence[Video]) -> Iterator[tuple[int, Any]]:
        return self._featurizer.read_clips(clips, [self._description.streams] * len(clips))

    def _encode(self, frames: Any) -> Pending[Any]:
        return self._featurizer.start(frames)

    def _rank(self, batch: list[Any]) -> list[list[Candidate]]:
        for features, (name, shape) in product(batch, self._description.streams.items()):
            if features[name].shape != shape:
                raise LfanError(
                    f"The model was trained on {name!r} features of {shape}, but its recipe now gives "
                    f"{features[name].shape}. Restore the extractor that it was trained with."
                )
        return self._network.rank(batch, self._description.search) if batch else []

    def _identity(self) -> str:
        search, recipe = self._description.search, self._featurizer.recipe
        return self._published or model_digest(self._network, self._weights, search, recipe)
