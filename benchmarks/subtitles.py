"""Join real clips ten at a time, and count the joins at which a cue starts.

    python benchmarks/subtitles.py FOLDER_OF_CLIPS [--sets 20] [--recipe siglip]

It counts the spans, before repeated captions are merged: by colour alone, and with the features of --recipe.
"""

import random
from itertools import accumulate
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
import torch
import typer

from lfan.config.loading import load_yaml
from lfan.features.featurizer import Featurizer
from lfan.features.recipe import Recipe
from lfan.video.discovery import find_videos
from lfan.video.reader import Video
from lfan.video.shots import find_spans

CLIPS, FPS, SIZE = 10, 12, (320, 240)
TOLERANCE = 0.5  # seconds


def join(clips: list[Path], joined: Path) -> list[float]:
    """Returns when each clip after the first begins."""
    lengths = []
    with av.open(joined, "w") as file:
        stream = file.add_stream("libx264", FPS, {"preset": "ultrafast"})
        stream.width, stream.height = SIZE
        for video in map(Video, clips):
            lengths.append(round(video.duration * FPS))
            for frame, times in video.frames_at(np.arange(lengths[-1]) / FPS):
                for picture in [frame.resize(SIZE)] * len(times):
                    file.mux(stream.encode(av.VideoFrame.from_image(picture)))
        file.mux(stream.encode(None))
    return [frames / FPS for frames in accumulate(lengths[:-1])]


def main(folder: Path, sets: int = 20, recipe: str = "siglip") -> None:
    clips = sorted(find_videos(folder).values())
    random.Random(0).shuffle(clips)
    featurizer = Featurizer(Recipe.parse(load_yaml(recipe), recipe), torch.device("cpu"))
    ways = {"colour": None, "features": featurizer.frame_embedder(featurizer.recipe.streams)}
    for _ in range(min(sets, len(clips) // CLIPS)):
        with TemporaryDirectory() as temporary:
            # From the end: the first 120 of msrvtt-mini's chose the constants of lfan/video/shots.py.
            joins = join([clips.pop() for _ in range(CLIPS)], joined := Path(temporary, "joined.mp4"))
            for name, embed in ways.items():
                starts = [start for start, _ in find_spans(Video(joined), embed)]
                found = sum(min(abs(start - time) for start in starts) <= TOLERANCE for time in joins)
                print(f"{name}: {found} of {len(joins)} joins, {len(starts)} cues", flush=True)


if __name__ == "__main__":
    typer.run(main)
