"""Raw video to text."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL.Image import Image

from lfan.inference.export_format import is_exported
from lfan.inference.keywords import keywords_of
from lfan.inference.results import Alternative, CaptionResult, Shot
from lfan.inference.subtitles import Segment, cues_of
from lfan.ranking.ranker import Candidate
from lfan.runtime.errors import LfanError
from lfan.runtime.lanes import Pending
from lfan.runtime.memory import reusing_memory
from lfan.runtime.prefetch import read_ahead
from lfan.runtime.progress import track
from lfan.video.blank import read_showing
from lfan.video.excerpts import VideoPart, open_clip
from lfan.video.inputs import VideoInput, open_input, require_range
from lfan.video.motion import MotionWatch
from lfan.video.reader import Video, VideoError
from lfan.video.shots import find_shots, find_spans

BATCH_SIZE = 8
BLANK = [Candidate("the picture is blank", (), 0.0)]
CUTTING_SHARE = 0.3  # of the progress that `shots` reports

log = logging.getLogger(__name__)


class Captioner:
    """Captions videos. Make one with `from_pretrained`.

    A video is a path, bytes, a binary file, a still picture, or frames as arrays or PIL pictures. One that
    can't be read raises VideoError. `start` and `end` choose a part, in seconds on the player's clock.

    A clip goes through `_read`, `_encode` and `_rank`, which a subclass writes for its engine.
    """

    _embed: Callable[[Image], np.ndarray] | None = None  # one frame's features, which help to find cuts

    @classmethod
    def from_pretrained(
        cls,
        path_or_id: str | Path | None = None,
        *,
        overrides: Sequence[str] = (),
        device: str = "auto",
        prompt: str | None = None,
    ) -> "Captioner":
        """Load a run, its `model` folder, an exported folder or a Hub id; with none, the starter.

        `overrides` change the search, as in `search.beam=1`, or say where an extractor's weights are.
        A vision-language model of transformers works too, and takes a `prompt`.
        """
        if is_exported(path_or_id):
            from lfan.inference.exported import ExportedCaptioner

            return ExportedCaptioner(Path(path_or_id or ""), overrides, device, prompt)
        if not find_spec("torch"):
            raise LfanError(
                "Without torch, lfan runs only a folder made by `lfan export`. Name one with --model."
            )
        from lfan.checkpoint.finding import is_foreign, load_checkpoint
        from lfan.inference.in_torch import TorchCaptioner

        model, given = (
            load_checkpoint(path_or_id, overrides, prompt),
            (str(path_or_id), list(overrides), prompt),
        )
        return TorchCaptioner(model, device, published=repr(given) * is_foreign(model.folder))

    def caption(self, video: VideoInput, *, start: float | None = None, end: float | None = None) -> str:
        return self.alternatives(video, start=start, end=end)[0].caption

    def alternatives(
        self, video: VideoInput, *, start: float | None = None, end: float | None = None
    ) -> list[Alternative]:
        """Every distinct caption that the search found, best first."""
        (result,) = self._results([self._prepare(video, start, end)])
        if result.error:
            raise result.error
        return result.alternatives

    def caption_many(
        self,
        videos: Iterable[VideoInput | VideoPart],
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

        def results() -> Iterator[CaptionResult]:
            lasting = str | bytes | os.PathLike | VideoPart
            prepared = read_ahead(
                lambda video: self._prepare(video, start, end), videos, lambda it: isinstance(it, lasting)
            )
            with closing(prepared), reusing_memory():
                yield from self._results(prepared, batch_size)

        return results()

    def segments(
        self,
        video: VideoInput,
        *,
        start: float | None = None,
        end: float | None = None,
        progress: Callable[[float], object] | None = None,
    ) -> list[Segment]:
        """Subtitles' cues: the shots that aren't blank, with long ones split and equal neighbours merged."""
        return cues_of(self.shots(video, start=start, end=end, progress=progress, split_long=True))

    def shots(
        self,
        video: VideoInput,
        *,
        start: float | None = None,
        end: float | None = None,
        progress: Callable[[float], object] | None = None,
        split_long: bool = False,
    ) -> list[Shot]:
        """Each shot in order, unless it is too damaged to read. `split_long` gives a long one in parts.

        `progress` is called with the fraction done. An exception that it raises cancels the work.
        """
        report, shots, errors = progress or (lambda _: None), [], []
        with open_input(video, start, end) as opened, reusing_memory():
            find, motion = find_spans if split_long else find_shots, MotionWatch(opened)
            spans = find(motion, self._embed, lambda done: report(CUTTING_SHARE * done))
            order: list[tuple[float, float]] = []

            def prepared() -> Iterator[Any]:
                for number, shot in read_showing(self._read, opened, spans):
                    report(CUTTING_SHARE + (1 - CUTTING_SHARE) * len(order) / len(spans))
                    order.append(spans[number])
                    yield shot

            places = track(range(len(spans)), f"Shots of {opened.path.name}")
            for place, result in zip(places, self._results(prepared()), strict=True):
                since, until = (round(opened.start + time, 3) for time in order[place])
                if result.error:
                    log.warning("No caption from %.1f to %.1f s of %s", since, until, result.error)
                    errors.append(result.error)
                else:
                    said = result.caption or "", result.confidence, result.keywords, result.blank
                    shots.append(Shot(since, until, *said, motion.stands_still(*order[place])))
        if len(errors) == len(spans):
            raise errors[0]
        report(1.0)
        return sorted(shots, key=lambda shot: shot.start)

    def _prepare(self, video: VideoInput | VideoPart, start: float | None, end: float | None) -> Any:
        """Its frames, its VideoError, or None if blank. This may run in a thread beside the model."""
        try:
            if isinstance(video, VideoPart):
                return dict(read_showing(self._read, open_clip(video)))[0]
            with open_input(video, start, end) as opened:
                return dict(read_showing(self._read, opened))[0]
        except VideoError as error:
            return error

    def _results(self, clips: Iterable[Any], batch_size: int = BATCH_SIZE) -> Iterator[CaptionResult]:
        """The one way from frames to results. A clip's frames are let go before its batch is full."""
        batch: list[Pending[Any] | CaptionResult] = []

        def finished() -> list[CaptionResult]:
            taken, batch[:] = batch[:], []
            taken = [each if isinstance(each, CaptionResult) else _or_failure(each.result) for each in taken]
            ranked = map(_result, self._rank([each for each in taken if not isinstance(each, CaptionResult)]))
            return [each if isinstance(each, CaptionResult) else next(ranked) for each in taken]

        def started(clip: Any) -> Pending[Any] | CaptionResult:
            if isinstance(clip, VideoError):
                raise clip
            return _result(BLANK, blank=True) if clip is None else self._encode(clip)

        try:
            for clip in clips:
                batch.append(_or_failure(started, clip))
                if len(batch) == batch_size or isinstance(batch[0], CaptionResult):
                    yield from finished()
        except Exception:  # a source that breaks costs none of the videos before it
            yield from finished()
            raise
        yield from finished()

    def _read(self, clips: Sequence[Video]) -> Iterator[tuple[int, Any]]:
        """By number, in any order: what the model needs of each clip of one file, or its VideoError."""
        raise NotImplementedError

    def _encode(self, frames: Any) -> Pending[Any]:
        raise NotImplementedError

    def _rank(self, batch: list[Any]) -> list[list[Candidate]]:
        """Each encoded clip's captions, best first."""
        raise NotImplementedError

    def _identity(self) -> str:
        """For resuming only what the same model began."""
        raise NotImplementedError


def _or_failure(work: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return work(*arguments)
    except VideoError as error:  # a copy, since the traceback would keep decoded frames alive
        return CaptionResult(error=VideoError(error.path, error.reason))


def _result(ranked: Sequence[Candidate], blank: bool = False) -> CaptionResult:
    alternatives = [Alternative(each.text, each.score) for each in ranked]
    best = ranked[0]
    keywords = keywords_of(best.text, best.word_shares) if best.word_shares else []
    return CaptionResult(best.text, best.confidence, blank, alternatives, keywords=keywords)
