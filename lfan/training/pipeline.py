"""An experiment from start to finish: data, features, training, and scores."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from lfan.checkpoint.finding import read_checkpoint, starter_name
from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.provenance import recorded_manifest
from lfan.checkpoint.run_folder import SCORED_SPLITS, Run
from lfan.config.loading import Settings
from lfan.config.paths import data_root
from lfan.data.clips import Clip
from lfan.data.formats.records import as_prediction_list
from lfan.data.manifest import Dataset
from lfan.evaluation.baselines import baseline_captions, judge, with_advice
from lfan.evaluation.scoring import Captions, Evaluation, predict, scored
from lfan.io.files import write_json
from lfan.metrics.scorer import Scores
from lfan.metrics.scoring import scorer_for
from lfan.metrics.verdict import Verdict
from lfan.runtime import processes
from lfan.runtime.devices import pick_device, precision_on
from lfan.runtime.errors import LfanError
from lfan.training.experiment import Experiment
from lfan.training.fitting import fit
from lfan.training.folds import cross_validate
from lfan.training.initial import initialise, random_model
from lfan.training.preparation import check_features, check_sources, plan_data, require_present_weights
from lfan.training.resuming import bind_data, holding, require_same_sources, with_earlier_revision
from lfan.training.trackers import require_trackers

ENOUGH_TO_JUDGE = 30  # test clips; with fewer, the verdict goes by the folds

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
    experiment = experiment.with_earlier_defaults(run).with_store()
    device, root = pick_device(experiment.device), data_root()
    require_trackers(experiment.training.trackers)
    with holding(run, experiment, root):
        fresh = not run.state.exists()
        plan = plan_data(
            experiment, root, run.path, None if fresh or not run.videos.exists() else recorded_manifest(run)
        )
        if fresh:
            check_sources(experiment, plan, root)
        dataset = learnt = plan.extract(experiment.device)
        if fresh and experiment.recipe:
            require_present_weights(dataset, experiment.recipe)
        check_features(dataset, experiment.model)
        processes.on_main(lambda: bind_data(run, experiment, root, plan, dataset))

        if experiment.data.learn_test:
            train = [*dataset.splits["train"], *dataset.splits["test"]]
            learnt = dataset.divided(train, dataset.splits["validation"])
        choice = cross_validate(experiment, learnt, run, root) if experiment.training.folds else None
        if choice:
            learnt = learnt.divided(learnt.pooled(), learnt.splits["validation"])
            experiment = experiment.model_copy(update={"search": choice.search})
        model = random_model(with_earlier_revision(experiment, run), learnt)
        if fresh:
            initialise(model, experiment, learnt, root)
        log.info(
            "%s videos for training, validation and test; %d tokens; %.1f M parameters.",
            " / ".join(str(len(clips)) for clips in dataset.splits.values()),
            len(model.network.vocabulary.words),
            sum(each.numel() for each in model.network.parameters()) / 1e6,
        )
        model.network.to(device)
        fit(model, experiment, learnt, run, choice)
        processes.wait()  # until the main process has saved it
        return _score_best(experiment, dataset, run, meteor)


def default_folder(settings: Settings) -> Path:
    if isinstance(settings, Mapping):
        raise LfanError("Settings in a dictionary have no name to call their folder by. Give `out`.")
    file = Path(settings).absolute()
    top = next((folder for folder in file.parents if folder.name == "experiments"), file.parent)
    return "runs" / file.relative_to(top).with_suffix("")


def _score_best(experiment: Experiment, dataset: Dataset, run: Run, meteor: bool) -> TrainingResult:
    scoring, choice = experiment.scoring, run.choice()
    # With folds, the model has learnt the clips that they held out, so those captions are the folds'.
    own, best = dict(choice.captions) if choice else {}, Checkpoint.read(run.model)
    for split in SCORED_SPLITS:
        if unsaid := [clip for clip in dataset.splits[split] if clip.video_id not in own]:
            own |= _captions_by(best, unsaid, experiment, dataset)
    results = {split: scored(own, dataset, split, scoring, meteor) for split in SCORED_SPLITS}
    for split, earlier in (run.scores() if run.is_finished(dataset) else {}).items():
        if (now := results[split]).captions == run.captions(split):  # a rerun without Java keeps METEOR
            now.scores.update({key: earlier.get(key) for key, it in now.scores.items() if it is None})

    others = processes.on_main(lambda: baseline_captions(dataset, scoring, experiment.training.folds))
    others |= _of_the_start(experiment, dataset, run, best)
    baselines = {
        name: {split: scored(each, dataset, split, scoring, meteor=False).scores for split in SCORED_SPLITS}
        for name, each in others.items()
    }
    if choice and len(dataset.splits["test"]) < ENOUGH_TO_JUDGE:
        verdict = judge(own, others, scorer_for(scoring, dataset.pooled(), own), "clips held out in turn")
    else:
        verdict = judge(own, others, scorer_for(scoring, dataset.splits["test"], own), "test clips")
    result = TrainingResult(
        run.path,
        results["validation"],
        results["test"],
        baselines,
        with_advice(verdict),
        experiment.data.teacher,
    )
    processes.on_main(lambda: _save(run, result, verdict, experiment, dataset))
    return result


def _captions_by(
    model: Checkpoint, clips: Sequence[Clip], experiment: Experiment, dataset: Dataset, by_id: bool = True
) -> Captions:
    network, search = model.network(experiment.device), model.description.search
    return predict(network, clips, dataset.reader, search, experiment.training.evaluation_batch, by_id)


def _of_the_start(
    experiment: Experiment, dataset: Dataset, run: Run, best: Checkpoint
) -> dict[str, Captions]:
    """With its own search. A start that gave only an encoder is no captioner of these clips."""
    validated = dataset.pooled() if experiment.training.folds else dataset.splits["validation"]
    clips, start = [*validated, *dataset.splits["test"]], experiment.start_from
    if not start and (published := best.as_published()):
        return {"start": _captions_by(published, clips, experiment, dataset)}
    if not start or not {"encoder", "decoder"} <= set(start.parts):
        return {}
    try:
        require_same_sources(run, experiment, data_root(), ["start_digest"])
        model = read_checkpoint(starter_name(start.run) or start.folder)
    except LfanError:  # a run may go on after its start has gone or changed
        log.warning("The run's start is left out of the baselines: it has changed, or is gone.")
        return {}
    return {"start": _captions_by(model, clips, experiment, dataset, by_id=not start.adapt)}


def _save(
    run: Run, result: TrainingResult, verdict: Verdict, experiment: Experiment, dataset: Dataset
) -> None:
    results = {"validation": result.validation, "test": result.test}
    for split, each in results.items():
        write_json(run.predictions(split), as_prediction_list(each.captions))
    write_json(
        run.metrics, {split: it.scores for split, it in results.items()} | {"baselines": result.baselines}
    )
    run.note_precisions(
        {"search": precision_on(pick_device(experiment.device), experiment.search.mixed_precision)}
    )
    scorer = scorer_for(experiment.scoring, dataset.splits["test"])
    noted = {"test_digest": dataset.test_digest, "verdict": result.verdict, "comparison": asdict(verdict)}
    run.write_header(run.header() | scorer.describe(scorer.config) | noted)
