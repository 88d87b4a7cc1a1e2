"""Which instants of a video are spoilt by frames that could not be decoded."""

import math

TOLERANCE = 0.5  # seconds of picture that may be lost before a sample no longer shows its instant


class Damage:
    """Later frames are predicted from a lost one, so its effect lasts until the next keyframe."""

    def __init__(self) -> None:
        self.lost_times: list[float] = []
        self._spoilt: list[tuple[float, float]] = []
        self._spoilt_from = math.inf
        self._frames_lost, self._seconds_lost = 0, 0.0  # since the last keyframe
        self._stalled_since = math.inf

    def lose(self, time: float, length: float, is_keyframe: bool) -> None:
        self.lost_times.append(time)
        self._stalled_since = min(self._stalled_since, time)
        self._frames_lost, self._seconds_lost = self._frames_lost + 1, self._seconds_lost + length
        if is_keyframe:  # nothing after it can be drawn properly
            self._spoilt_from = min(self._spoilt_from, time + TOLERANCE)
        elif self._frames_lost > 1 and self._seconds_lost > TOLERANCE:
            self._spoilt_from = min(self._spoilt_from, time)

    def decoded(self, time: float, gave_frame: bool) -> None:
        """After an error, a decoder may accept the packets that depend on it and show none of them."""
        if gave_frame:
            self._stalled_since = math.inf
        elif time > self._stalled_since + TOLERANCE:
            self._spoilt_from = min(self._spoilt_from, self._stalled_since + TOLERANCE)

    def recover(self, time: float) -> None:
        """A keyframe has been decoded."""
        if self._spoilt_from < time:
            self._spoilt.append((self._spoilt_from, time))
        self._spoilt_from = self._stalled_since = math.inf
        self._frames_lost, self._seconds_lost = 0, 0.0

    def spoils(self, time: float) -> bool:
        return time >= self._spoilt_from or any(start <= time < end for start, end in self._spoilt)
