"""From a folder of clips to an ordinary run."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from lfan.checkpoint.finding import NEWEST_STARTER, read_checkpoint, starter_name
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.provenance import trained_on
from lfan.checkpoint.run_folder import Run
from lfan.config.loading import load_yaml
from lfan.config.paths import data_root
from lfan.data.config import DataConfig
from lfan.data.leaks import find_leaks
from lfan.data.splits import read_clips
from lfan.evaluation.opening import sets
from lfan.evaluation.scoring import Evaluation
from lfan.finetuning.corrections import (
    as_rows,
    find_corrections,
    refuse_converted_library,
    to_keep,
    write_corrected,
)
from lfan.finetuning.house_terms import find_house_terms
from lfan.finetuning.settings import settings_for
from lfan.inference.captioner import Captioner
from lfan.inference.library.reading import is_library
from lfan.inference.teacher import default_file, label, teacher_of
from lfan.io.files import read_json, write_json
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from lfan.training.pipeline import TrainingResult, train_experiment
from lfan.training.preparation import plan_data
from lfan.training.resuming import holding

FEWEST_CLIPS = 5
# Corrections are the model's worst clips, on which any change looks good. A few would mislead the folds.
FEWEST_CORRECTIONS = 30
LEARNT_CORRECTIONS = "corrected-captions.json"  # in the run, since the library file goes on changing

log = logging.getLogger(__name__)


@processes.together()
def finetune(
    videos: str | Path,
    captions: str | Path | None = None,
    *,
    out: str | Path,
    model: str | Path | None = None,
    teacher: str | None = None,
    prompt: str | None = None,
    overrides: Sequence[str] = (),
    meteor: bool = True,
) -> TrainingResult:
    """Adapt a model, by default the starter, to the clips in the folder `videos`. A rerun resumes.

    A `teacher` writes the captions, to `captions` or else to a file beside `out`. Of a library file, only
    the corrected captions count, and the model gives those word for word.
    """
    videos, run = Path(videos), Run(Path(out))
    if not videos.is_dir():
        raise LfanError(f"{videos} is not a folder. Name the folder that holds the clips.")
    if not captions and not teacher:
        raise LfanError("Give --captions FILE, or --teacher MODEL to have a model write them.")
    if prompt and not teacher:
        raise LfanError("--prompt is what the teacher is asked. Add --teacher MODEL.")
    given = load_yaml({}, overrides)
    start, donor = _start(model)
    file = Path(captions or default_file(videos, teacher or "", run.path))
    if file.resolve().is_relative_to(run.path.resolve()):
        raise LfanError(f"{file} lies in --out, which is for the run alone. Keep the captions outside it.")
    data: dict[str, Any] = {"annotations": str(file.absolute()), "videos": str(videos.absolute())}
    config = DataConfig.parse(load_yaml({"data": data}, overrides)["data"], "data")
    if teacher:
        device = given.get("device", "auto")
        processes.on_main(lambda: label(videos, file, teacher, prompt, device, config.encoding))
    if is_library(file):
        return _from_library(file, videos, start, donor, run, overrides, meteor)
    refuse_converted_library(file, config.encoding)
    if len(clips := read_clips(config, data_root())) < FEWEST_CLIPS:
        raise LfanError(
            f"{file} has captions of {len(clips)} clips. Fine-tuning needs at least {FEWEST_CLIPS}."
        )
    data |= {"teacher": teacher or teacher_of(file, config.encoding), "draw_missing_splits": True}
    return _train(settings_for(start, donor, clips, data), donor, run, overrides, meteor)


def _from_library(
    file: Path, videos: Path, start: str, donor: Checkpoint, run: Run, overrides: Sequence[str], meteor: bool
) -> TrainingResult:
    """The model keeps all the corrections. If enough are new to it, it is also trained on those."""
    snapshot = run.path.absolute() / LEARNT_CORRECTIONS
    data = {"annotations": str(snapshot), "videos": str(videos.absolute()), "learn_test": True}
    given = load_yaml({"data": data, "device": "auto"}, overrides)
    own = [each for each in overrides if sets(each, ["recipe", "search"])]
    load = partial(Captioner.from_pretrained, start, overrides=own, device=given["device"])
    corrections = find_corrections(file, videos, DataConfig.parse(given["data"], "data").skip_missing, load)
    kept, known = donor.corrections.joined(to_keep(corrections)), trained_on(donor.folder, by_name=False)
    learnt = find_leaks([each.identity for each in corrections], known)
    new = [each for each in corrections if each.identity.names[0] not in learnt]
    said = f"The model gives your corrections ({len(kept)} in all) for those clips and their copies."
    log.info("To add to these corrections later, start from this model: --model %s", run.path)

    if len(new) < FEWEST_CORRECTIONS:
        model = replace(read_checkpoint(start, own), corrections=kept)
        processes.on_main(lambda: write_corrected(model, [*known, *(it.identity for it in new)], run.path))
        verdict = f"{said} Other clips keep their captions: training needs {FEWEST_CORRECTIONS} new ones."
        return TrainingResult(run.path, Evaluation({}, {}), Evaluation({}, {}), verdict=verdict)

    settings, rows = settings_for(start, donor, [each.clip for each in new], data), as_rows(new, videos)
    if not run.state.exists():
        with holding(run, Experiment.load(settings, overrides).with_store(), data_root()):
            processes.on_main(lambda: write_json(snapshot, rows))
    elif not snapshot.exists() or read_json(snapshot) != rows:
        raise LfanError(f"{run.path} was not started with these corrections. Choose another --out.")
    result = _train(settings, donor, run, overrides, meteor)
    processes.on_main(lambda: kept.write(run.model))
    return replace(result, verdict=f"{said} {result.verdict}")


def _train(
    settings: dict[str, Any], donor: Checkpoint, run: Run, overrides: Sequence[str], meteor: bool
) -> TrainingResult:
    if "start_from" in settings and run.state.exists():
        earlier = Experiment.of_run(run).start_from
        settings["start_from"]["rename"] = earlier.rename if earlier else {}
    elif "start_from" in settings:
        experiment = Experiment.load(settings, overrides).with_store()
        settings["start_from"]["rename"] = _house_terms(experiment, donor, run)
    return train_experiment(Experiment.load(settings, overrides), run, meteor)


def _start(model: str | Path | None) -> tuple[str, Checkpoint]:
    """The name by which the run's config will find the model from anywhere, and the model."""
    donor = read_checkpoint(model)
    if not donor.description.recipe or not donor.description.model.decoder:
        raise LfanError(f"{model} has no recipe or no decoder, so it cannot learn from videos. Name another.")
    if model is None:
        return NEWEST_STARTER, donor
    return starter_name(model) or str(Path(model).absolute() if Path(model).exists() else model), donor


def _house_terms(experiment: Experiment, donor: Checkpoint, run: Run) -> dict[str, str]:
    """This extracts the features, which training then finds in the store."""
    if experiment.text.tokens != "written":
        return {}
    with holding(run, experiment, data_root()):
        dataset = plan_data(experiment, data_root(), run.path).extract(experiment.device)
    renamed = find_house_terms(donor.network(), experiment.text, dataset.splits["train"], dataset.reader)
    if renamed:
        log.info("It will write %s.", ", ".join(f"{new!r} for {old!r}" for old, new in renamed.items()))
    return renamed
