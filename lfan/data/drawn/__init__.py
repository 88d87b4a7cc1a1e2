"""Constructed data sets that need no download. Each task has a file here, which makes its scenes."""

import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import av
from PIL import Image
from pydantic import PositiveInt

from lfan.config.schema import Config
from lfan.data.drawn.order import order_scene
from lfan.data.drawn.relations import relations_scene
from lfan.data.drawn.scene import FPS, SIDE
from lfan.data.drawn.shapes import shapes_scene
from lfan.io.files import atomic_path, write_text
from lfan.runtime.progress import track

TASKS = {"shapes": shapes_scene, "relations": relations_scene, "order": order_scene}


class DrawnConfig(Config):
    """The task, and the clips in each split."""

    task: Literal["shapes", "relations", "order"] = "shapes"
    train: PositiveInt = 400
    validation: PositiveInt = 40
    test: PositiveInt = 60

    def folder(self, run: Path, store: str | None) -> Path:
        """The larger tasks are drawn once for all the runs that share a store."""
        if self.task == "shapes" or not store:
            return run.absolute() / "drawn"
        return Path(store).absolute() / self.shared_name

    @property
    def shared_name(self) -> str:
        return f"drawn-{self.task}-{self.train}-{self.validation}-{self.test}"


def draw_dataset(config: DrawnConfig, folder: Path) -> Path:
    """Draw the clips that `folder` lacks. Returns the annotation file, which lies beside them."""
    prefix = "" if config.task == "shapes" else f"{config.task}-"
    counts = config.model_dump(exclude={"task"})
    clips = [(f"{prefix}{split}{number:04d}", split) for split in counts for number in range(counts[split])]
    annotations, lines = folder / "captions.jsonl", []
    if folder.name == config.shared_name and annotations.exists():  # it is written last
        return annotations
    for video_id, split in track(clips, "Drawing"):
        scene = TASKS[config.task](split, random.Random(video_id))
        if not (path := folder / f"{video_id}.mp4").exists():
            _write_video(path, scene.pictures())
        lines.append(json.dumps({"video_id": video_id, "split": split, "captions": scene.captions}) + "\n")
    write_text(annotations, "".join(lines))
    return annotations


def _write_video(path: Path, frames: Iterable[Image.Image]) -> None:
    """FFV1 in RGB is lossless and makes no choices, so a clip is the same on every run and every CPU."""
    with (
        atomic_path(path) as temporary,
        av.open(str(temporary.absolute()), "w", format="mp4", options={"fflags": "bitexact"}) as container,
    ):
        stream = container.add_stream("ffv1", rate=FPS, options={"threads": "1"})
        assert isinstance(stream, av.VideoStream)
        stream.width, stream.height, stream.pix_fmt = SIDE, SIDE, "bgr0"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_image(frame)))
        container.mux(stream.encode(None))
