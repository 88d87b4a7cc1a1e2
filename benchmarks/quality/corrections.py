"""Which copies of a corrected clip get its correction, and whether any other clip does.

    python benchmarks/quality/corrections.py

The 100 test clips of msrvtt-mini stand for the corrected ones, and the other 750 for the rest of a library.
The copies are constructed. No model runs, since copies are known by their pixels.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import av
import torch
from subsets import DATA, captions_of

from lfan.data.clips import Clip
from lfan.features.featurizer import Featurizer
from lfan.features.recipe import Recipe
from lfan.finetuning.corrections import Correction, to_keep
from lfan.ranking.corrections import RECIPE, STREAM
from lfan.video.reader import Video

# The quality, the share of each side that is kept, and the share cut from the beginning.
COPIES = {
    "re-encoded": (28, 1, 0),
    "re-encoded coarsely": (36, 1, 0),
    "at half the size": (23, 0.5, 0),
    "without its first 5%": (23, 1, 0.05),
}


def copy(source: Path, target: Path, quality: int, scale: float, trim: float) -> Path:
    with av.open(source) as original, av.open(target, "w") as file:
        frames = list(original.decode(video=0))
        options = {"crf": str(quality), "preset": "veryfast"}
        stream = file.add_stream("libx264", original.streams.video[0].average_rate, options)
        stream.width, stream.height = (
            2 * round(it * scale / 2) for it in (frames[0].width, frames[0].height)
        )
        for frame in frames[round(trim * len(frames)) :]:
            file.mux(stream.encode(av.VideoFrame.from_image(frame.to_image())))
        file.mux(stream.encode(None))
    return target


def correction_of(path: Path) -> str | None:
    return kept.caption_of(featurizer(Video(path), [STREAM]))


files = {path.stem: path for path in (DATA / "msrvtt-mini/videos").iterdir()}
corrected, featurizer = (
    captions_of("msrvtt-mini", "test"),
    Featurizer(Recipe.model_validate(RECIPE), torch.device("cpu")),
)
kept = to_keep([Correction(Clip(name, name, captions=[name]), files[name], name) for name in corrected])
print(f"the clip itself: {sum(correction_of(files[it]) == it for it in corrected)} of {len(corrected)}")
with TemporaryDirectory() as folder:
    for kind, settings in COPIES.items():
        found = [
            correction_of(copy(files[it], Path(folder, "copy.mp4"), *settings)) == it for it in corrected
        ]
        print(f"{kind}: {sum(found)} of {len(found)}")
others = [correction_of(path) for name, path in files.items() if name not in corrected]
print(f"other clips: {sum(map(bool, others))} of {len(others)}")
