"""From a folder of clips to an ordinary run."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from lfan.concepts.model import ConceptModel
from lfan.config.loading import load_yaml
from lfan.config.paths import data_root
from lfan.data.config import DataConfig
from lfan.data.corpus import Corpus
from lfan.data.splits import read_clips
from lfan.decoding.captioner import DecodingCaptioner
from lfan.finetuning.house_terms import find_house_terms
from lfan.finetuning.settings import settings_for
from lfan.finetuning.teacher import default_file, label, teacher_of
from lfan.runs.building import restore_captioner
from lfan.runs.concept_data import pairs_of
from lfan.runs.experiment import Experiment
from lfan.runs.pipeline import TrainingResult, train_experiment
from lfan.runs.preparation import plan_data
from lfan.runs.pretrained import NEWEST_STARTER, is_vision_language, model_folder, starter_name
from lfan.runs.resuming import holding
from lfan.runs.run import Run
from lfan.runs.saved_model import SavedModel
from lfan.runtime import processes
from lfan.runtime.errors import LfanError

FEWEST_CLIPS = 5
BLANK_CLEARANCE = 0.02  # over the training clip that looks most like a blank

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
        earlier = run.started_with()
        renamed, concepts = earlier.start_from.rename if earlier.start_from else {}, earlier.model.concepts
        likeness = concepts and concepts.blank_likeness
    else:
        renamed, likeness = _look_at_the_clips(Experiment.load(settings, overrides), donor, run)
    settings["start_from"]["rename"] = renamed
    if concepts := settings["model"]["concepts"]:
        concepts["blank_likeness"] = likeness
    return train_experiment(Experiment.load(settings, overrides), run, meteor)


def _start(model: str | Path | None) -> tuple[str, SavedModel]:
    """The name by which the run's config will find the model from anywhere, and the model."""
    folder = model_folder(model)
    if is_vision_language(folder):
        raise LfanError(
            f"{model} is a vision-language model, which lfan does not train. Give it as --teacher."
        )
    donor = SavedModel.read(folder)
    if not donor.description.recipe or not donor.description.model.decoder:
        raise LfanError(f"{model} has no recipe or no decoder, so it cannot learn from videos. Name another.")
    if model is None:
        return NEWEST_STARTER, donor
    return starter_name(model) or str(Path(model).absolute() if Path(model).exists() else model), donor


def _look_at_the_clips(experiment: Experiment, donor: SavedModel, run: Run) -> tuple[dict[str, str], Any]:
    """Extracts the features. Returns the house terms, and a likeness by which no clip is blank."""
    experiment = experiment.with_store(experiment.data.store) if experiment.data.store else experiment
    with holding(run, experiment, data_root()):
        corpus = plan_data(experiment, data_root(), run.path, run)[0].extract(experiment.device)
    captioner, text, renamed = restore_captioner(donor), experiment.text, {}
    assert isinstance(captioner, DecodingCaptioner)
    if text.tokens == "written":
        clips = corpus.splits["train"]
        renamed = find_house_terms(
            captioner.network, donor.vocabulary, text, clips, corpus.reader, text.max_tokens
        )
    if renamed:
        log.info("It will write %s.", ", ".join(f"{new!r} for {old!r}" for old, new in renamed.items()))
    network = captioner.network
    return renamed, _blank_likeness(network, donor, corpus) if isinstance(network, ConceptModel) else None


@torch.no_grad()
def _blank_likeness(network: ConceptModel, donor: SavedModel, corpus: Corpus) -> float:
    """Someone captioned these clips, so they show something, even if they are slides or plain shapes."""
    finder = network.concepts
    pairs = pairs_of(corpus, finder.config.stream, donor.vocabulary) if finder.config.blanks else []
    cosines = [finder.like_blanks(pair.stream).amax(dim=-1).min().item() + BLANK_CLEARANCE for pair in pairs]
    return round(max([finder.config.blank_likeness, *cosines]), 3)
