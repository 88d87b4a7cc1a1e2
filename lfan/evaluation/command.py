"""Scoring a run on one of its splits, or any model on anyone's clips."""

import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from lfan.checkpoint.finding import load_checkpoint, model_folder, starter_name, takes_prompt
from lfan.checkpoint.provenance import trained_on
from lfan.checkpoint.run_folder import Run
from lfan.data.clips import Clip
from lfan.data.formats.records import split_name
from lfan.data.manifest import describe_leaks
from lfan.data.plan import DataPlan, Recorded
from lfan.evaluation.opening import SECTIONS, Setup, open_dataset, sets
from lfan.evaluation.scoring import Captions, Evaluation, predict, scored
from lfan.inference.captioner import Captioner
from lfan.inference.export_format import is_exported
from lfan.inference.teacher import teacher_of
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.runtime.progress import track

log = logging.getLogger(__name__)


@processes.together()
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
    split = split_name(split, "--split")
    if videos and captions and not shuffle_features:
        return _on_raw_clips(run, split, overrides, Path(videos), Path(captions), prompt, meteor)
    if videos or captions:
        raise LfanError("--videos and --captions go together, and without --shuffle-features.")
    if prompt or starter_name(run):
        raise LfanError(f"To score {run} on your clips, add --videos FOLDER and --captions FILE.")

    search = [each for each in overrides if sets(each, ["search"])]
    setup = Setup.of_run(Run(Path(run)), [each for each in overrides if each not in search])
    checkpoint = load_checkpoint(Path(run), search)
    network = checkpoint.network(setup.device)
    dataset = open_dataset(Run(Path(run)), setup.data, [split], setup.device)
    if dataset.leaks:
        log.warning("%s", describe_leaks(dataset.leaks))
    clips = _with_others_features(dataset.splits[split]) if shuffle_features else dataset.splits[split]
    said = predict(
        network, clips, dataset.reader, checkpoint.description.search, setup.training.evaluation_batch
    )
    return scored(said, dataset, split, setup.scoring, meteor)


def _on_raw_clips(
    model: str | Path,
    split: str,
    overrides: Sequence[str],
    videos: Path,
    captions: Path,
    prompt: str | None,
    meteor: bool,
) -> Evaluation:
    for path in (videos, captions):
        if not path.exists():
            raise LfanError(f"{path} does not exist. Check --videos and --captions.")
    own = [each for each in overrides if sets(each, SECTIONS)]
    data = {"annotations": str(captions.absolute()), "videos": str(videos.absolute()), "skip_missing": True}
    setup, folder = Setup.of({"data": data}, own, "The command"), model_folder(model)
    plan = DataPlan(setup.data, None, Path(), Path(), [split], Recorded(splits={}))
    if teacher := teacher_of(captions, setup.data.encoding):
        log.warning("%s wrote these references, so the scores are agreement with that teacher.", teacher)
    if is_exported(folder):
        log.warning("An exported model keeps no list of its training clips, so leaks can't be checked.")
    else:
        plan.note_leaks(trained_on(folder), held_out=[split])
    if plan.leaks:
        log.warning("%s: %s", model, describe_leaks(plan.leaks))

    is_asked = not is_exported(folder) and takes_prompt(folder)  # a prompt may be for a rival of this model
    captioner = Captioner.from_pretrained(
        model,
        overrides=[each for each in overrides if each not in own],
        device=setup.device,
        prompt=prompt if is_asked else None,
    )
    clips, said = plan.splits[split], Captions()
    sources = plan.supply.sources(clips)
    results = captioner.caption_many(sources[clip.store_id] for clip in clips)
    for clip, result in zip(track(clips, "Captioning"), results, strict=True):
        if result.caption is None:
            log.warning("Skipped %s", result.error)
        else:
            said[clip.video_id] = result.caption
    plan.keep({clip.store_id for clip in clips if clip.video_id in said})
    return scored(said, plan.manifest(), split, setup.scoring, meteor)


def _with_others_features(clips: Sequence[Clip]) -> list[Clip]:
    """Passing features along a shuffled ring leaves no clip with its own."""
    ring = random.Random(0).sample(list(clips), len(clips))
    return [
        replace(clip, file_stem=other.file_stem, interval=other.interval)
        for clip, other in zip(ring, [ring[-1], *ring[:-1]], strict=True)
    ]
