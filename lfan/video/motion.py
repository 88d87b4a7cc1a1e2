"""Whether anything moves in a part of a video."""

from bisect import bisect
from collections.abc import Iterable

import numpy as np

from lfan.video.blank import CELL, LAG
from lfan.video.reader import Served, Video, VideoError

MOST_CELLS = 64  # along a side: averaging a cell's pixels quiets grain
MOST_DRIFT = 12  # in levels out of 255: how far compression moves a cell of a picture that stands still


class MotionWatch(Video):
    """Notes when the picture changes while the video is first read through, so nothing is decoded for it."""

    def __init__(self, video: Video) -> None:
        self.video, self.path, self.start, self.duration = video, video.path, video.start, video.duration
        self._changes: list[float] = []
        self._seen_until, self._last_changed = -1.0, np.array(np.inf)

    def frames_or_errors_at(self, times: Iterable[float]) -> Served:
        for frame, served in self.video.frames_or_errors_at(times):
            if served[0] > self._seen_until and not isinstance(frame, VideoError):
                self._seen_until = served[0]
                cells = np.asarray(frame.reduce(max(CELL, max(frame.size) // MOST_CELLS)).convert("L"), float)
                # Against the last change and not the last frame, so that a slow drift adds up.
                if np.abs(cells - self._last_changed).max() > MOST_DRIFT:
                    self._changes.append(served[0])
                    self._last_changed = cells
            yield frame, served

    def stands_still(self, start: float, end: float) -> bool:
        """The cuts at either end do not count."""
        return bisect(self._changes, start + LAG / 2) >= bisect(self._changes, end - LAG / 2)
