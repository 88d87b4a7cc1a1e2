"""A model folder of version 4 that holds a correction. `v4-corrections.zip` is never regenerated.

`lfan finetune` made it from the model `start` of `v3.zip`, and `shots.csv` of `library-2-shots.zip`.
Paths were made relative before it was frozen.
"""

import lfan
from tests.formats.archives import unpack


def test_it_gives_its_correction_for_that_shot_alone(tmp_path, monkeypatch):
    for archive in ("v3.zip", "library-2-shots.zip", "v4-corrections.zip"):
        unpack(archive, tmp_path, monkeypatch)
    shots = lfan.Captioner.from_pretrained("corrected").shots("videos/007.mp4")
    assert [shot.caption for shot in shots] == ["my correction", "a large blue square moves down"]
    assert "the videos and captions that it was given" in lfan.inspect("corrected")["terms"]
