"""An experiment from start to finish: features, training, and scores."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from lfan.config.paths import data_root
from lfan.data.dataset import SPLITS
from lfan.inference.saved_model import SavedModel
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.training.corpus import Corpus, CorpusPlan
from lfan.training.evaluation import Evaluation, evaluate_split
from lfan.training.experiment import Experiment
from lfan.training.initial_model import check_sources, initial_model, random_model
from lfan.training.loop import Trainer
from lfan.training.resuming import bind_data, holding
from lfan.training.run import Run
from lfan.training.trackers import require_trackers, tracking

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingResult:
    run: Path
    validation: Evaluation
    test: Evaluation


@processes.together()
def train(
    experiment: str | Path,
    overrides: Sequence[str] = (),
    *,
    out: str | Path | None = None,
    meteor: bool = True,
) -> TrainingResult:
    """Extract what is missing, train, pick the checkpoint on validation and score it. A rerun resumes.

    `out` defaults to `runs/` and the file's path below `experiments/`.
    """
    run = Run(Path(out) if out else default_folder(Path(experiment)))
    return train_experiment(Experiment.load(Path(experiment), overrides), run, meteor)


def train_experiment(config: Experiment, run: Run, meteor: bool) -> TrainingResult:
    config = config.with_store(config.data.store) if config.data.store else config
    device, root = pick_device(config.device), data_root()
    require_trackers(config)
    with holding(run, config, root):
        plan = CorpusPlan(config, root, run.path, SPLITS)
        if fresh := not run.state.exists():
            check_sources(config, root)
        corpus = plan.extract()
        processes.on_main(lambda: bind_data(run, config, root, corpus))

        model = initial_model(config, corpus, root) if fresh else random_model(config, corpus)
        log.info(
            "%s videos for training, validation and test; %d tokens; %.1f M parameters.",
            " / ".join(str(len(corpus.splits[split])) for split in SPLITS),
            len(model.vocabulary.words),
            model.parameter_count() / 1e6,
        )
        model.network.to(device)
        with tracking(config, run) as record:
            Trainer(config, corpus, model, run).fit(record)
        return TrainingResult(run.path, **_score_best(config, corpus, run, device, meteor))


def _score_best(
    config: Experiment, corpus: Corpus, run: Run, device: torch.device, meteor: bool
) -> dict[str, Evaluation]:
    processes.wait()  # until the main process has saved it
    best = SavedModel.load(run.model)
    best.network.to(device)
    earlier = run.scores() if run.is_finished(corpus) else {}
    results = {}
    for split in ("validation", "test"):
        result = results[split] = evaluate_split(best, corpus, split, config, meteor)
        if split in earlier and result.captions == run.captions(split):
            # A rerun without Java must not erase METEOR.
            result.scores.update(
                {key: earlier[split].get(key) for key, value in result.scores.items() if value is None}
            )
    captions = {split: result.captions for split, result in results.items()}
    scores = {split: result.scores for split, result in results.items()}
    processes.on_main(lambda: run.save_results(config, corpus, captions, scores))
    return results


def default_folder(experiment: Path) -> Path:
    experiment = experiment.absolute()
    top = next((folder for folder in experiment.parents if folder.name == "experiments"), experiment.parent)
    return "runs" / experiment.relative_to(top).with_suffix("")
