"""An exported folder of version 1. `export-1.zip` is never regenerated.

`lfan export` made it from the model `corrected` of `v4-corrections.zip`.
"""

import pytest

import lfan
from tests.formats.archives import unpack


def test_it_gives_the_captions_that_it_gave(tmp_path, monkeypatch):
    for archive in ("v3.zip", "library-2-shots.zip", "export-1.zip"):
        unpack(archive, tmp_path, monkeypatch)
    first, second = lfan.Captioner.from_pretrained("exported").shots("videos/007.mp4")
    assert (first.caption, second.caption) == ("my correction", "a large blue square moves down")
    assert second.confidence == pytest.approx(0.614, abs=2e-3)
