"""Which real clips, and which of their shots, are called blank. No model is loaded.

    python benchmarks/blanks.py FOLDER_OF_CLIPS [--pictures FOLDER]

Shots are cut by colour alone. --pictures gets a strip of frames of whatever is called blank, to look at.
"""

from pathlib import Path

import numpy as np
import typer
from PIL import Image

from lfan.video.blank import is_flat, showing_part
from lfan.video.discovery import find_videos
from lfan.video.excerpts import Excerpt
from lfan.video.reader import Video
from lfan.video.shots import find_spans


def is_blank(clip: Video) -> bool:
    first, _ = next(clip.frames_at([0.0]))  # this spares most clips a full decoding
    return is_flat(first) and showing_part(clip) is None


def main(folder: Path, pictures: Path | None = None) -> None:
    videos, shots, blanks = find_videos(folder), 0, {"whole": 0, "shot": 0}
    for name, path in videos.items():
        spans = find_spans(video := Video(path))
        shots += len(spans)
        parts = [("shot", Excerpt(video, video.start + start, video.start + end)) for start, end in spans]
        for kind, clip in [("whole", video), *parts]:
            if is_blank(clip):
                blanks[kind] += 1
                print(f"{name}: {kind}, {clip.start:.1f} to {clip.start + clip.duration:.1f} s", flush=True)
                if pictures:
                    pictures.mkdir(parents=True, exist_ok=True)
                    strip = np.hstack([frame for frame, _ in clip.frames_at(clip.instants(5))])
                    Image.fromarray(strip).save(pictures / f"{name}-{kind}-{clip.start:.1f}.png")
    print(f"Blank: {blanks['whole']} of {len(videos)} clips, and {blanks['shot']} of {shots} shots")


if __name__ == "__main__":
    typer.run(main)
