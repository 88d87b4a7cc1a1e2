"""A tuned vision-language model of version 4. `v4-vision-language.zip` is never regenerated.

`lfan finetune` made `chatting` from `published`, a tiny LLaVA with random weights, and drawn walls.
Paths were made relative before it was frozen.
"""

import pytest

import lfan
from tests.formats.archives import unpack


def test_it_gives_the_captions_that_it_gave(tmp_path, monkeypatch):
    unpack("v4-vision-language.zip", tmp_path, monkeypatch)
    captioner = lfan.Captioner.from_pretrained("chatting", overrides=["model.decoder.mixed_precision=false"])
    red, blue = captioner.caption_many(["walls/red-0.mp4", "walls/blue-0.mp4"])
    assert (red.caption, blue.caption) == ("a red wall", "a blue wall")
    assert [red.confidence, blue.confidence] == pytest.approx([0.938, 0.945], abs=0.01)
