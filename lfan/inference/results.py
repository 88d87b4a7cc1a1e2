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

    def as_json(self, alternatives: int | None = None) -> dict[str, Any]:
        """A row of `lfan caption --format json`, with up to so many alternatives, or the error's reason."""
        if self.error:
            return {"error": self.error.reason}
        row: dict[str, Any] = {"caption": self.caption}
        if self.confidence is not None:
            row["confidence"] = self.confidence
        if self.blank:
            row["blank"] = True
        if alternatives:
            row["alternatives"] = list(map(asdict, self.alternatives[:alternatives]))
        return row
