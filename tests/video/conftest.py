import copy

import pytest

from lfan.video.reader import Video, VideoError


@pytest.fixture(autouse=True)
def _seeking_changes_no_frame(monkeypatch):
    """Whatever file a test in this folder reads is also decoded from its start, and the two compared."""
    read = Video.frames_or_errors_at

    def plain(frames):
        return [(str(it) if isinstance(it, VideoError) else it.tobytes(), times) for it, times in frames]

    def compared(video, times):
        times, in_order = list(times), copy.copy(video)
        in_order.seeks, in_order._warn = False, lambda _: None
        frames = list(read(video, times))
        assert plain(frames) == plain(read(in_order, times))
        return iter(frames)

    monkeypatch.setattr(Video, "frames_or_errors_at", compared)
