"""What a video, an annotation file, a file of features, a store or a run holds, and what is wrong with it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from lfan.data.formats.records import caption_files, read_annotations
from lfan.features.store import folder as store_folder
from lfan.features.store.layouts import find_files
from lfan.features.store.layouts.arrays import ARRAY_SUFFIXES
from lfan.inference.export_format import DESCRIPTION as EXPORT
from lfan.inference.export_format import read_export
from lfan.inspection.annotations import describe_captions, describe_pickle
from lfan.inspection.features import describe_array_files, describe_hdf5, describe_store, noting
from lfan.inspection.outputs import describe_model, describe_run, describe_sweep
from lfan.io.pickles import PICKLE_SUFFIXES
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track
from lfan.video.container import media_type
from lfan.video.discovery import VIDEO_SUFFIXES, find_videos
from lfan.video.frame_folder import open_video

Report = dict[str, Any]


def inspect(path: str | Path, *, encoding: str = "utf-8", caption_field: str | None = None) -> Report:
    """A description that JSON can hold. It always has `kind`, and a list of `problems`."""
    path = Path(path)
    if not path.exists():
        from lfan.checkpoint.finding import STARTERS, starter_name  # it imports torch

        if not (name := starter_name(path)):
            raise LfanError(f"{path} does not exist. Name a video, captions, features, a store or a run.")
        path = STARTERS[name]
    if path.is_file():
        return _file(path, encoding, caption_field)
    if (path / store_folder.HEADER).exists():
        return describe_store(path)
    if (path / "run.json").exists():
        return describe_run(path)
    if (path / "sweep.json").exists():
        return describe_sweep(path)
    if (path / "model.json").exists():
        return {"kind": "model", **describe_model(path), "problems": []}
    if (path / EXPORT).exists():
        held = read_export(path)
        precisions = {name: stream.precision for name, stream in held.streams.items()}
        return {"kind": "exported model", "streams": precisions, "terms": held.terms, "problems": []}
    if arrays := find_files(path):
        return describe_array_files(arrays)
    return _captioned_folder(path, encoding, caption_field) if caption_files(path) else _video_folder(path)


def _file(path: Path, encoding: str, caption_field: str | None) -> Report:
    suffix = path.suffix.lower()
    if suffix in VIDEO_SUFFIXES or media_type(path).startswith("image/"):
        video = open_video(path, or_still=True)
        info = video.info()
        if video.is_still:
            return {"kind": "picture", "width": info.width, "height": info.height, "problems": []}
        return {"kind": "video", **asdict(info), "problems": list(video.warnings)}
    if suffix in (".h5", ".hdf5"):
        return describe_hdf5(path)
    if suffix in ARRAY_SUFFIXES:
        return describe_array_files([path])
    if suffix in PICKLE_SUFFIXES:
        return describe_pickle(path, caption_field)
    return describe_captions(read_annotations(path, encoding, caption_field), path)


def _captioned_folder(path: Path, encoding: str, caption_field: str | None) -> Report:
    """Subtitles or a `videofolder`'s metadata. Where the videos lie there too, the report is on both."""
    try:
        report = _video_folder(path)
    except LfanError:
        return describe_captions(read_annotations(path, encoding, caption_field), path)
    with noting(problems := report.pop("problems")):
        report["annotations"] = describe_captions(read_annotations(path, encoding, caption_field), path)
        problems += report["annotations"].pop("problems")
    return report | {"problems": problems}


def _video_folder(path: Path) -> Report:
    durations, problems = [], list[str]()
    for file in track(find_videos(path).values(), "Checking videos"):
        with noting(problems):
            durations.append(open_video(file).duration)
    return {"kind": "videos", "videos": len(durations), "duration": sum(durations), "problems": problems}
