"""Raw video to text."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from lfan.apps.subtitles import Segment, merge_repeats
from lfan.decoding.captioner import Candidate
from lfan.extraction.digests import weights_digests
from lfan.extraction.featurizer import Featurizer, PreparedVideo
from lfan.runs.building import restore_captioner
from lfan.runs.pretrained import load_model
from lfan.runs.saved_model import SavedModel
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.structures import Features
from lfan.video.excerpts import Excerpt
from lfan.video.frame_folder import open_video
from lfan.video.reader import Video, VideoError

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Alternative:
    """`score` orders one video's captions: a log-probability, or under consensus search an agreement."""

    caption: str
    score: float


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

    def features(self, video: Video) -> dict[str, Features]:
        return self._run(self.featurizer.read(video, self.streams))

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

    def segments(self, video: Video) -> list[Segment]:
        from lfan.video.shots import find_spans  # it brings OpenCV

        spans = [(video.start + start, video.start + end) for start, end in find_spans(video)]
        shots = [Excerpt(video, *span) for span in spans]
        readings = self.featurizer.read_clips(shots, [self.streams] * len(shots))
        segments, errors = [], []
        for _, (number, prepared) in zip(track(spans, f"Shots of {video.path.name}"), readings, strict=True):
            start, end = (round(time, 3) for time in spans[number])
            if isinstance(prepared, VideoError):
                log.warning("No caption from %.1f to %.1f s of %s", start, end, prepared)
                errors.append(prepared)
            else:
                segments.append(Segment(start, end, self.rank(self._run(prepared))[0].text))
        if not segments:
            raise errors[0]
        return merge_repeats(segments)


class Captioner:
    """Captions video files. Make one with `from_pretrained`. A file that can't be read raises VideoError."""

    def __init__(self, model: VideoModel) -> None:
        self._model = model

    @classmethod
    def from_pretrained(
        cls, path_or_id: str | Path | None = None, *, overrides: Sequence[str] = (), device: str = "auto"
    ) -> Self:
        """Load a run, a copy of its `model` folder or a Hub id; with none, the starter model.

        `overrides` change the search, as in `search.beam=1`, or say where an extractor's weights are.
        """
        return cls(VideoModel(load_model(path_or_id, overrides), device))

    def caption(self, video: str | Path) -> str:
        return self.alternatives(video)[0].caption

    def alternatives(self, video: str | Path) -> list[Alternative]:
        """Every distinct caption that the search found, best first."""
        ranked = self._model.rank(self._model.features(open_video(Path(video))))
        return [Alternative(candidate.text, candidate.score) for candidate in ranked]

    def segments(self, video: str | Path) -> list[Segment]:
        """A caption for each shot. Long shots are split, and neighbours with the same caption merged."""
        return self._model.segments(open_video(Path(video)))
