"""The light recipe on real clips. Neither side counts loading the weights."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from lfan.config.loading import load_yaml
from lfan.config.paths import data_root
from lfan.features import pipeline
from lfan.features.featurizer import Featurizer
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store
from lfan.video.discovery import find_videos
from lfan.video.frame_folder import open_video

from .work import Setting, Work

RECIPE = "light"
CLIPS = 8


def _ready(setting: Setting) -> tuple[Featurizer, dict[str, Path]]:
    recipe = Recipe.parse(load_yaml(RECIPE, [f"mixed_precision={setting.bfloat16}"]), RECIPE)
    return Featurizer(recipe, setting.device), dict(
        sorted(find_videos(data_root() / "msrvtt-mini/videos").items())[:CLIPS]
    )


def files_to_store(setting: Setting) -> Work:
    featurizer, files = _ready(setting)

    def work() -> int:
        with TemporaryDirectory() as folder, patch.object(pipeline, "Featurizer", return_value=featurizer):
            report = pipeline.fill_store(Store(Path(folder)), featurizer.recipe, files, str(setting.device))
        return len(report.extracted)

    return work


def backbones_alone(setting: Setting) -> Work:
    featurizer, files = _ready(setting)
    ready = [featurizer.read(open_video(path), featurizer.recipe.streams) for path in files.values()]
    return lambda: len([featurizer.run(frames) for frames in ready])
