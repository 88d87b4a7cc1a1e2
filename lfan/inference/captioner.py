"""Raw video to text."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import torch

from lfan.decoding.captioner import Candidate
from lfan.features.digests import weights_digests
from lfan.features.featurizer import Featurizer, PreparedVideo
from lfan.inference.ranking import BATCH_SIZE, Outcome, Ranker, rank_in_batches
from lfan.inference.results import Alternative, CaptionResult, result_of
from lfan.inference.segments import Progress, caption_shots
from lfan.inference.subtitles import Segment
from lfan.runs.building import restore_captioner
from lfan.runs.pretrained import is_vision_language, load_model, model_folder
from lfan.runs.saved_model import SavedModel
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.runtime.prefetch import read_ahead
from lfan.structures import Features
from lfan.video.inputs import VideoInput, open_input, require_range
from lfan.video.reader import Video, VideoError


class VideoModel:
    """A trained model with the extractors of its recipe."""

    def __init__(self, model: SavedModel, device: str) -> None:
        if model.description.recipe is None:
            raise LfanError(
                "This model was trained on ready-made features and has no recipe, so it cannot caption raw "
                "video. Train it with the `recipe` that made those features; `lfan evaluate` needs none."
            )
        target = pick_device(device)
        self.captioner = restore_captioner(model)
        self.captioner.network.to(target)
        self.search, self.streams = model.description.search, model.description.streams
        self.featurizer = Featurizer(model.description.recipe, target)
        self.featurizer.load(self.streams)  # now, so that no other progress bar covers a download's
        description = model.description
        description.require_same_weights(weights_digests(self.featurizer.recipe, description.weights_digests))

    def prepare(self, video: Video) -> PreparedVideo:
        return self.featurizer.read(video, self.streams)

    def features(self, video: Video) -> dict[str, Features]:
        return self._run(self.prepare(video))

    def _run(self, prepared: PreparedVideo) -> dict[str, Features]:
        features = self.featurizer.run(prepared)
        for name, shape in self.streams.items():
            if features[name].shape != shape:
                raise LfanError(
                    f"The model was trained on {name!r} features of {shape}, but its recipe now gives "
                    f"{features[name].shape}. Restore the extractor that it was trained with."
                )
        return features

    def rank(self, features: dict[str, Features]) -> list[Candidate]:
        return self.captioner.rank([features], self.search)[0]

    def rank_prepared(self, videos: Iterable[PreparedVideo]) -> list[Outcome]:
        features: list[dict[str, Features] | VideoError] = []
        for prepared in videos:
            try:
                features.append(self._run(prepared))
            except VideoError as error:
                features.append(error)
        usable = [each for each in features if not isinstance(each, VideoError)]
        ranked = iter(self.captioner.rank(usable, self.search))
        return [each if isinstance(each, VideoError) else next(ranked) for each in features]

    def segments(self, video: Video, progress: Progress | None = None) -> list[Segment]:
        def read(shots: Sequence[Video]) -> Iterator[tuple[int, PreparedVideo | VideoError]]:
            return self.featurizer.read_clips(shots, [self.streams] * len(shots))

        embed = self.featurizer.frame_embedder(name for name, it in self.streams.items() if not it.regions)
        return caption_shots(self, video, progress, read, embed)

    def digest(self) -> str:
        """It changes with the weights, the search and int8, and not with where the model's files lie."""
        digest = hashlib.sha256(json.dumps(self.search.plain(), sort_keys=True).encode())
        for name, extractor in self.featurizer.recipe.streams.items():
            if getattr(extractor, "int8", None) is False:
                digest.update(f"{name} without int8".encode())
        for tensor in self.captioner.network.state_dict().values():
            digest.update(tensor.cpu().contiguous().flatten().view(torch.uint8).numpy().data)
        return digest.hexdigest()


def open_model(
    path_or_id: str | Path | None, overrides: Sequence[str], device: str, prompt: str | None
) -> Ranker[Any]:
    folder = None if path_or_id is None else model_folder(path_or_id)
    if folder and is_vision_language(folder):
        from lfan.inference.vision_language import VisionLanguageModel

        return VisionLanguageModel(folder, overrides, prompt, device)
    if prompt is not None:
        raise LfanError(
            "Only a vision-language model takes a prompt. Leave it out, or name one with --model."
        )
    return VideoModel(load_model(folder, overrides), device)


class Captioner:
    """Captions videos. Make one with `from_pretrained`.

    A video is a path, bytes, a binary file, a still picture, or frames as arrays or PIL pictures. One that
    can't be read raises VideoError. `start` and `end` choose a part, in seconds on the player's clock.
    """

    def __init__(self, model: Ranker[Any]) -> None:
        self._model = model

    @classmethod
    def from_pretrained(
        cls,
        path_or_id: str | Path | None = None,
        *,
        overrides: Sequence[str] = (),
        device: str = "auto",
        prompt: str | None = None,
    ) -> Self:
        """Load a run, a copy of its `model` folder or a Hub id; with none, the starter model.

        `overrides` change the search, as in `search.beam=1`, or say where an extractor's weights are.
        A vision-language model of transformers works too, and takes a `prompt`.
        """
        return cls(open_model(path_or_id, overrides, device, prompt))

    def caption(self, video: VideoInput, *, start: float | None = None, end: float | None = None) -> str:
        return self.alternatives(video, start=start, end=end)[0].caption

    def alternatives(
        self, video: VideoInput, *, start: float | None = None, end: float | None = None
    ) -> list[Alternative]:
        """Every distinct caption that the search found, best first."""
        with open_input(video, start, end) as opened:
            (outcome,) = self._model.rank_prepared([self._model.prepare(opened)])
        if isinstance(outcome, VideoError):
            raise outcome
        return result_of(outcome).alternatives

    def caption_many(
        self,
        videos: Iterable[VideoInput],
        *,
        batch_size: int = BATCH_SIZE,
        start: float | None = None,
        end: float | None = None,
    ) -> Iterator[CaptionResult]:
        """A result for each video, in order. One that can't be read has an `error`, and the rest go on.

        `videos` is taken lazily: a batch, and two more that a thread decodes meanwhile.
        """
        require_range(start, end)
        if batch_size < 1:
            raise LfanError(f"batch_size must be at least 1, not {batch_size}.")
        if isinstance(videos, str | bytes | os.PathLike) or hasattr(videos, "read"):
            raise LfanError("caption_many takes several videos. Put this one in a list, or call `caption`.")

        def prepare(video: VideoInput) -> Any:
            try:
                with open_input(video, start, end) as opened:
                    return self._model.prepare(opened)
            except VideoError as error:
                return error

        def results() -> Iterator[CaptionResult]:
            prepared = read_ahead(prepare, videos, keeps=lambda it: isinstance(it, str | bytes | os.PathLike))
            with closing(prepared):
                yield from map(result_of, rank_in_batches(self._model, prepared, batch_size))

        return results()

    def segments(
        self,
        video: VideoInput,
        *,
        start: float | None = None,
        end: float | None = None,
        progress: Progress | None = None,
    ) -> list[Segment]:
        """A caption for each shot that isn't blank. Long shots are split, and equal neighbours merged.

        `progress` is called with the fraction done. An exception that it raises cancels the work.
        """
        with open_input(video, start, end) as opened:
            if isinstance(self._model, VideoModel):
                return self._model.segments(opened, progress)
            return caption_shots(self._model, opened, progress)

    def _digest(self) -> str | None:
        """For resuming only what the same model began."""
        return self._model.digest() if isinstance(self._model, VideoModel) else None
