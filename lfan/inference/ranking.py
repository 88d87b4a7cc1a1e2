"""What a `Captioner` asks of a model, and how videos reach the model in batches."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Protocol, TypeVar

from lfan.decoding.captioner import Candidate
from lfan.video.reader import Video, VideoError

BATCH_SIZE = 8

Prepared = TypeVar("Prepared")
Outcome = list[Candidate] | VideoError


class Ranker(Protocol[Prepared]):
    def prepare(self, video: Video) -> Prepared:
        """Decode what the model needs, or raise VideoError. This may run in a thread beside the model."""
        ...

    def rank_prepared(self, videos: Iterable[Prepared]) -> Sequence[Outcome]:
        """Each video's captions, best first. There is at least one video.

        They arrive as they are decoded, so a model can let go of one's frames before it takes the next.
        """
        ...


def rank_in_batches(
    model: Ranker[Prepared], videos: Iterable[Prepared | VideoError], batch_size: int = BATCH_SIZE
) -> Iterator[Outcome]:
    """One outcome for each of `videos`, in order. If they end in an exception, it follows those before it."""
    interruption: list[Exception] = []

    def until_interrupted() -> Iterator[Prepared | VideoError]:
        try:
            yield from videos
        except Exception as error:
            interruption.append(error)

    waiting = until_interrupted()
    for first in waiting:
        if isinstance(first, VideoError):
            yield first
        else:
            yield from _rank(model, chain([first], islice(waiting, batch_size - 1)))
    if interruption:
        raise interruption[0]


def _rank(model: Ranker[Prepared], batch: Iterable[Prepared | VideoError]) -> list[Outcome]:
    errors: list[VideoError | None] = []

    def readable() -> Iterator[Prepared]:
        for each in batch:
            errors.append(each if isinstance(each, VideoError) else None)
            if not isinstance(each, VideoError):
                yield each

    ranked = iter(model.rank_prepared(readable()))
    return [error or next(ranked) for error in errors]
