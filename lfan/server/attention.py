"""The page's attention panel, for the models of which it explains something."""

from pathlib import Path
from typing import Any

from lfan.decoding.captioner import DecodingCaptioner
from lfan.inference.captioner import Captioner, VideoModel
from lfan.reports.view import clip_view
from lfan.video.inputs import open_input


def attention_view(captioner: Captioner, path: Path, caption: str) -> dict[str, Any] | None:
    """What the viewer draws for `caption`, or None if its words don't look at frames."""
    model = captioner._model
    if not (
        isinstance(model, VideoModel)
        and isinstance(model.captioner, DecodingCaptioner)
        and model.captioner.network.sees_frames
    ):
        return None
    with open_input(path) as video:
        features = model.features(video)
        # By its text, since a near tie may fall otherwise alone than it did in a batch.
        tokens = next((each.tokens for each in model.rank(features) if each.text == caption), None)
        return clip_view(model.captioner, features, tokens, video) if tokens else None
