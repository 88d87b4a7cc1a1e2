"""What captioning one video gives."""

from dataclasses import asdict, dataclass, field
from typing import Any

from lfan.video.container import VideoError


@dataclass(frozen=True)
class Alternative:
    """`score` orders one video's captions: a log-probability, or under consensus search an agreement."""

    caption: str
    score: float


@dataclass(frozen=True)
class CaptionResult:
    """Either a `caption` or an `error`."""

    caption: str | None = None
    confidence: float | None = None  # from 0 to 1, if the model has been calibrated
    blank: bool = False  # the picture is one flat colour throughout, and the caption says so
    alternatives: list[Alternative] = field(default_factory=list)  # best first, with the caption
    error: VideoError | None = None
    keywords: list[str] = field(default_factory=list)  # likeliest first

    def as_json(self, alternatives: int | None = None) -> dict[str, Any]:
        """A row of `lfan caption --format json`, with up to so many alternatives, or the error's reason."""
        if self.error:
            return {"error": self.error.reason}
        row: dict[str, Any] = {"caption": self.caption}
        if self.confidence is not None:
            row["confidence"] = self.confidence
        row["keywords"] = self.keywords
        if self.blank:
            row["blank"] = True
        if alternatives:
            row["alternatives"] = list(map(asdict, self.alternatives[:alternatives]))
        return row


@dataclass(frozen=True)
class Shot:
    """From one cut to the next. `start` and `end` are in seconds on the player's clock."""

    start: float
    end: float
    caption: str
    confidence: float | None = None
    keywords: list[str] = field(default_factory=list)
    blank: bool = False
    still: bool = False  # nothing in the picture moves
