import numpy as np
import pytest
import torch

from lfan.features.featurizer import Featurizer
from lfan.features.recipe import Recipe
from lfan.video.reader import Video
from tests.builders import write_video


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Blocks of noise, so that every frame and every part of one differs."""
    blocks = np.random.default_rng(0).integers(256, size=(8, 6, 8, 3), dtype=np.uint8)
    frames = blocks.repeat(16, axis=1).repeat(16, axis=2)
    return write_video(tmp_path_factory.mktemp("clip") / "clip.mp4", list(frames))


@pytest.fixture
def features(clip):
    """Run one stream's extractor on a video."""

    def run(frames=1, video=clip, device="cpu", **stream):
        recipe = Recipe.parse({"frames": frames, "dtype": "float32", "streams": {"only": stream}}, "test")
        return Featurizer(recipe, torch.device(device))(Video(video), ["only"])["only"]

    return run


@pytest.fixture
def middle_frame(clip):
    video = Video(clip)
    return next(video.frames_at(video.instants(1)))[0]
