"""From a folder of clips to an ordinary run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lfan.checkpoint.finding import NEWEST_STARTER, is_foreign, model_folder, starter_name
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.config.loading import load_yaml
from lfan.config.paths import data_root
from lfan.data.config import DataConfig
from lfan.data.splits import read_clips
from lfan.finetuning.house_terms import find_house_terms
from lfan.finetuning.settings import settings_for
from lfan.inference.teacher import default_file, label, teacher_of
from lfan.runtime import processes
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from lfan.training.pipeline import TrainingResult, train_experiment
from lfan.training.preparation import plan_data
from lfan.training.resuming import holding

FEWEST_CLIPS = 5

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

    A `teacher` writes the captions, to `captions` or else to a file beside `out`.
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
    if len(clips := read_clips(config, data_root())) < FEWEST_CLIPS:
        raise LfanError(
            f"{file} has captions of {len(clips)} clips. Fine-tuning needs at least {FEWEST_CLIPS}."
        )
    data |= {"teacher": teacher or teacher_of(file, config.encoding), "draw_missing_splits": True}
    settings = settings_for(start, donor, clips, data)

    if run.state.exists():
        earlier = Experiment.of_run(run).start_from
        settings["start_from"]["rename"] = earlier.rename if earlier else {}
    else:
        experiment = Experiment.load(settings, overrides).with_store()
        settings["start_from"]["rename"] = _house_terms(experiment, donor, run)
    return train_experiment(Experiment.load(settings, overrides), run, meteor)


def _start(model: str | Path | None) -> tuple[str, Checkpoint]:
    """The name by which the run's config will find the model from anywhere, and the model."""
    folder = model_folder(model)
    if is_foreign(folder):
        raise LfanError(
            f"{model} is a vision-language model, which lfan does not train. Give it as --teacher."
        )
    donor = Checkpoint.read(folder)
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
