"""Which real clips, and which of their shots, are called blank. No model is loaded.

    python benchmarks/blanks.py FOLDER_OF_CLIPS [--pictures FOLDER]

Shots are cut by colour alone. --pictures gets a strip of frames of whatever is called blank, to look at.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import typer
from PIL import Image

from lfan.video.blank import read_showing
from lfan.video.discovery import find_videos
from lfan.video.reader import Video
from lfan.video.shots import find_spans


def middles(clips: Sequence[Video]) -> Iterator[tuple[int, object]]:
    """In a model's place. What is blank doesn't depend on which frames it samples."""
    return ((number, list(clip.frames_at(clip.instants(1)))) for number, clip in enumerate(clips))


def main(folder: Path, pictures: Path | None = None) -> None:
    videos, shots, blanks = find_videos(folder), 0, {"whole": 0, "shot": 0}
    for name, path in videos.items():
        cut = find_spans(video := Video(path))
        shots += len(cut)
        for kind, spans in {"whole": [(0.0, video.duration)], "shot": cut}.items():
            for start, end in [
                spans[at] for at, frames in read_showing(middles, video, spans) if frames is None
            ]:
                blanks[kind] += 1
                print(f"{name}: {kind}, {start:.1f} to {end:.1f} s", flush=True)
                if pictures:
                    pictures.mkdir(parents=True, exist_ok=True)
                    strip = np.hstack(
                        [frame for frame, _ in video.frames_at(np.linspace(start, end, 6)[:-1])]
                    )
                    Image.fromarray(strip).save(pictures / f"{name}-{kind}-{start:.1f}.png")
    print(f"Blank: {blanks['whole']} of {len(videos)} clips, and {blanks['shot']} of {shots} shots")


if __name__ == "__main__":
    typer.run(main)
