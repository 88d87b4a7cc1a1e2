import pickle

import numpy as np
import pytest

from lfan.features.store.cache import CachedReader
from lfan.structures import Features


class Source:
    """Each video has 100 bytes, which are a slice of a larger array."""

    def __init__(self):
        self.reads = []

    def read(self, video_id):
        self.reads.append(video_id)
        return {"only": Features(np.full((9, 25), int(video_id), np.float16)[:2])}


@pytest.mark.parametrize(("limit", "passed_on"), [(0, "012"), (99, "012"), (299, "2"), (300, "")])
def test_only_what_fits_is_held(limit, passed_on):
    source = Source()
    cache = CachedReader(source, "0012", limit)
    source.reads.clear()
    for video_id in "012":
        values = cache.read(video_id)["only"].values
        assert (values.dtype, values.mean()) == (np.float16, int(video_id))
        assert (values.base is None) == (video_id not in passed_on)
    assert source.reads == list(passed_on)


def test_a_spawned_worker_gets_no_copy():
    sent = pickle.loads(pickle.dumps(CachedReader(Source(), "01", 1000)))
    assert sent.read("1")["only"].values.mean() == 1
    assert sent.source.reads == ["0", "1", "1"]
