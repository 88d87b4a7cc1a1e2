"""Scoring a run on one of its splits, or any model on anyone's clips."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lfan.config.loading import load_yaml
from lfan.data.clips import Clip, group_by_video
from lfan.data.formats.records import read_records, split_name
from lfan.data.leaks import find_leaks, identify
from lfan.data.matching import match_files
from lfan.data.supply import source_of
from lfan.features.store.source import Fingerprinter
from lfan.finetuning.teacher import teacher_of
from lfan.inference.captioner import Captioner
from lfan.metrics import SCORERS
from lfan.metrics.scoring import scorer_config
from lfan.runs.evaluation import Evaluation, evaluate_run
from lfan.runs.pretrained import is_vision_language, model_folder, starter_name
from lfan.runs.provenance import Provenance
from lfan.runs.run import Run
from lfan.runs.saved_model import MODEL_FOLDER
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.video.discovery import find_videos

OWN_KEYS = ("device", "scoring", "data")  # overrides that are not for the model

log = logging.getLogger(__name__)


def evaluate(
    run: str | Path,
    split: str = "test",
    overrides: Sequence[str] = (),
    *,
    shuffle_features: bool = False,
    meteor: bool = True,
    videos: str | Path | None = None,
    captions: str | Path | None = None,
    prompt: str | None = None,
) -> Evaluation:
    """Caption and score a split with the run's best checkpoint. The run stays as it is.

    `overrides` may change the data, the search and the device. `shuffle_features` gives each clip another
    clip's features, which shows how much of the score comes from the video.

    With `videos` and `captions`, `run` is any model that `Captioner` loads, and it is scored on those clips:
    on their `split` if the file gives splits, and else on all.
    """
    if not videos and not captions:
        if prompt or starter_name(run):
            raise LfanError(f"To score {run} on your clips, add --videos FOLDER and --captions FILE.")
        return evaluate_run(run, split, overrides, shuffle_features=shuffle_features, meteor=meteor)
    if not videos or not captions:
        raise LfanError("--videos and --captions go together. Give both.")
    if shuffle_features:
        raise LfanError("--shuffle-features needs a run's own data. Leave out --videos and --captions.")
    own = [each for each in overrides if each.partition("=")[0].partition(".")[0] in OWN_KEYS]
    settings = load_yaml({}, own)
    config = scorer_config(settings.get("scoring"), sacrebleu=False, tokenize=None)
    files = find_videos(Path(videos))
    clips, missing = _clips(Path(captions), files, split, settings.get("data", {}))
    if teacher := teacher_of(Path(captions), settings.get("data", {}).get("encoding", "utf-8")):
        log.warning("%s wrote these references, so the scores are agreement with that teacher.", teacher)
    is_asked = prompt and is_vision_language(model_folder(run))
    captioner = Captioner.from_pretrained(
        run,
        overrides=[it for it in overrides if it not in own],
        device=settings.get("device", "auto"),
        prompt=prompt if is_asked else None,
    )

    def captioned() -> Iterator[tuple[str, str]]:
        results = captioner.caption_many(source_of(clip, files) or Path() for clip in clips)
        for clip, result in zip(track(clips, "Captioning"), results, strict=True):
            if result.error:
                log.warning("Skipped %s", result.error)
            else:
                yield clip.video_id, result.caption or ""

    if not (said := dict(captioned())):
        raise LfanError(f"None of the captioned videos in {videos} can be read.")
    scorer = SCORERS[config.type]({it.video_id: it.captions for it in clips if it.video_id in said}, config)
    counts = {
        "skipped_videos": missing + len(clips) - len(said),
        "leaked_videos": _leaks(Path(run), [clip for clip in clips if clip.video_id in said], files),
    }
    return Evaluation(said, scorer.all_scores(said, meteor) | {key: it for key, it in counts.items() if it})


def _clips(file: Path, files: dict[str, Path], split: str, data: Any) -> tuple[list[Clip], int]:
    """The captioned clips that have a video, and how many have none."""
    if not isinstance(data, dict) or data.keys() - {"encoding", "caption_field"}:
        raise LfanError("With --captions, only data.encoding and data.caption_field can be set.")
    clips = group_by_video(read_records(file, data.get("encoding", "utf-8"), data.get("caption_field")))
    if any(clip.split for clip in clips):
        clips = [clip for clip in clips if clip.split == split_name(split, "--split")]
        if not clips:
            raise LfanError(f"{file} has no clip in the {split} split. Choose another with --split.")
    found, missing = match_files(clips, files, {})
    if not found:
        raise LfanError(f"{file} names {some_of(missing, 3)}, but the videos are {some_of(files, 3)}.")
    if missing:
        log.warning("%d captioned clips have no video, and are left out: %s.", len(missing), some_of(missing))
    return found, len(missing)


def _leaks(model: Path, clips: Sequence[Clip], files: dict[str, Path]) -> int:
    """Only a run knows what it was trained on."""
    run, describe = Run(model.parent if model.name == MODEL_FOLDER else model), Fingerprinter().describe
    if not run.videos.exists():
        return 0
    identities = [
        identify(clip, {}, describe(source_of(clip, files) or Path()).fingerprint) for clip in clips
    ]
    if leaks := find_leaks(identities, Provenance.of_run(run).trained_on):
        log.warning("%s was trained on %s, so this is no fair test.", run.path, some_of(leaks))
    return len(leaks)
