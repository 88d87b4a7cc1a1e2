"""An experiment from start to finish: data, features, training, and scores."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch

from lfan.config.loading import Settings
from lfan.config.paths import data_root
from lfan.data.corpus import Corpus
from lfan.metrics.scorer import Scores
from lfan.runs.baselines import ENOUGH_TO_JUDGE, baseline_captions, verdict
from lfan.runs.building import restore_captioner
from lfan.runs.evaluation import Evaluation, evaluate_split, scored
from lfan.runs.experiment import Experiment
from lfan.runs.fitting import fit
from lfan.runs.folds import cross_validate, divided, pooled
from lfan.runs.initial_model import initialise, random_model
from lfan.runs.preparation import check_features, check_sources, plan_data
from lfan.runs.resuming import bind_data, holding, with_earlier_defaults, with_earlier_revision
from lfan.runs.run import Run
from lfan.runs.saved_model import SavedModel
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError
from lfan.training.trackers import require_trackers

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingResult:
    run: Path
    validation: Evaluation
    test: Evaluation
    baselines: dict[str, dict[str, Scores]] = field(default_factory=dict)  # by baseline and split
    verdict: str = ""  # whether the model beats them
    teacher: str | None = None  # the model that wrote the references, if one did


@processes.together()
def train(
    experiment: Settings, overrides: Sequence[str] = (), *, out: str | Path | None = None, meteor: bool = True
) -> TrainingResult:
    """Extract what is missing, train, pick the checkpoint on validation and score it. A rerun resumes.

    `experiment` is a YAML file, the name of a packaged base, or a dictionary. `out` defaults to `runs/` and
    the file's path below `experiments/`.
    """
    run = Run(Path(out) if out else default_folder(experiment))
    return train_experiment(Experiment.load(experiment, overrides), run, meteor)


def train_experiment(experiment: Experiment, run: Run, meteor: bool) -> TrainingResult:
    experiment = experiment.with_store(experiment.data.store) if experiment.data.store else experiment
    experiment = with_earlier_defaults(experiment, run)
    device, root = pick_device(experiment.device), data_root()
    require_trackers(experiment.training.trackers)
    with holding(run, experiment, root):
        fresh = not run.state.exists()
        plan, provenance = plan_data(experiment, root, run.path, run)
        if fresh:
            check_sources(experiment, plan, root)

        corpus = plan.extract(experiment.device)
        check_features(experiment, corpus)
        processes.on_main(lambda: bind_data(run, experiment, root, plan, corpus, provenance))

        choice, learnt = None, corpus
        if experiment.training.folds:
            choice = cross_validate(experiment, corpus, run, root)
            learnt = divided(corpus, pooled(corpus), corpus.splits["validation"])
            experiment = experiment.model_copy(update={"search": choice.search})
        model = random_model(with_earlier_revision(experiment, run), learnt)
        if fresh:
            initialise(model, experiment, learnt, root)
        log.info(
            "%s videos for training, validation and test; %d tokens; %.1f M parameters.",
            " / ".join(str(len(clips)) for clips in corpus.splits.values()),
            len(model.saved.vocabulary.words),
            sum(each.numel() for each in model.captioner.network.parameters()) / 1e6,
        )
        model.captioner.network.to(device)
        fit(model, experiment, learnt, run, choice)

        return _score_best(experiment, corpus, run, device, meteor)


def _score_best(
    experiment: Experiment, corpus: Corpus, run: Run, device: torch.device, meteor: bool
) -> TrainingResult:
    processes.wait()  # until the main process has saved it
    best = restore_captioner(SavedModel.read(run.model))
    best.network.to(device)
    earlier = run.scores() if run.is_finished(corpus) else {}
    results, choice = {}, run.choice()
    for split in ("validation", "test"):
        result = results[split] = (
            scored(choice.captions, corpus, split, experiment, meteor)
            if choice and split == "validation"
            else evaluate_split(best, corpus, split, experiment, meteor)
        )
        if split in earlier and result.captions == run.captions(split):
            # A rerun without Java must not erase METEOR.
            result.scores.update(
                {key: earlier[split].get(key) for key, value in result.scores.items() if value is None}
            )
    captions = {split: result.captions for split, result in results.items()}
    scores = {split: result.scores for split, result in results.items()}
    others = baseline_captions(experiment, corpus)
    baselines = {
        name: {split: scored(each, corpus, split, experiment, meteor=False).scores for split in results}
        for name, each in others.items()
    }
    if choice and len(captions["test"]) < ENOUGH_TO_JUDGE:
        said = verdict(choice.captions, others, experiment.scorer(pooled(corpus)), "clips held out in turn")
    else:
        said = verdict(captions["test"], others, experiment.scorer(corpus.splits["test"]), "test clips")
    processes.on_main(lambda: run.save_results(experiment, corpus, captions, scores, baselines, said))
    teacher = experiment.data.teacher
    return TrainingResult(run.path, results["validation"], results["test"], baselines, said, teacher)


def default_folder(settings: Settings) -> Path:
    if isinstance(settings, Mapping):
        raise LfanError("Settings in a dictionary have no name to call their folder by. Give `out`.")
    file = Path(settings).absolute()
    top = next((folder for folder in file.parents if folder.name == "experiments"), file.parent)
    return "runs" / file.relative_to(top).with_suffix("")
