"""The page's attention panel, for the models of which it explains something."""

from pathlib import Path
from typing import Any

from lfan.inference.captioner import Captioner
from lfan.video.inputs import open_input
from lfan.video.reader import VideoError


def attention_view(captioner: Captioner, path: Path, caption: str) -> dict[str, Any] | None:
    """What the viewer draws for `caption`, or None if its words don't look at frames."""
    model = getattr(captioner, "_network", None)  # an exported model has none
    if not (model and model.attends_to_frames):
        return None
    from lfan.reports.view import clip_view  # it brings torch

    with open_input(path) as video:
        if isinstance(frames := dict(captioner._read([video]))[0], VideoError):
            raise frames
        features = captioner._encode(frames).result()
        # By its text, since a near tie may fall otherwise alone than it did in a batch.
        tokens = next((each.tokens for each in captioner._rank([features])[0] if each.text == caption), None)
        return clip_view(model, features, tokens, video) if tokens else None
