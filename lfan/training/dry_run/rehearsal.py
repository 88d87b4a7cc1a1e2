"""A little of each stage of `train_experiment`, with the real captions and the model at its real size."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
import torch

from lfan.checkpoint.run_folder import SCORED_SPLITS, Run
from lfan.config.loading import Settings
from lfan.config.paths import data_root
from lfan.data.manifest import Dataset
from lfan.data.plan import DataPlan
from lfan.data.sampling import spread
from lfan.data.supply import StoreSupply
from lfan.decoding.config import SearchConfig
from lfan.evaluation.baselines import baseline_captions, judge
from lfan.evaluation.scoring import predict, scored
from lfan.features.store.cache import CachedReader
from lfan.io.files import writing
from lfan.kinds import Network
from lfan.metrics.scoring import scorer_for
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError, if_out_of_memory
from lfan.runtime.memory import reusing_memory
from lfan.training.dry_run.estimate import MOST_REPETITIONS, Estimate, Stopwatch, nearest_folder
from lfan.training.dry_run.stand_ins import Sampler, mean_bytes
from lfan.training.experiment import Experiment
from lfan.training.fitting import new_trainer
from lfan.training.initial import Beginning, initialise, random_model
from lfan.training.learner import Gradients
from lfan.training.loading import load_batches
from lfan.training.loop import LESS_MEMORY, Trainer
from lfan.training.pipeline import default_folder
from lfan.training.preparation import check_features, check_sources, plan_data, require_present_weights
from lfan.training.resuming import require_usable
from lfan.training.trackers import require_trackers

CLIPS_TO_INITIALISE = 50
MOST_CACHED = 2**27  # bytes, since the real cache is added to the measured peak
CLIPS_TO_SCORE = (200, 400)  # in each split. By the first, the baselines' bounded parts have stopped growing.
LENGTH_PERCENTILE = 75  # a search lasts as long as its longest hypothesis, but models write briefly


class Rehearsed(NamedTuple):
    network: Network
    search: SearchConfig
    dataset: Dataset


@processes.together()
def estimate_training(
    experiment: Settings, overrides: Sequence[str] = (), *, out: str | Path | None = None, meteor: bool = True
) -> Estimate:
    """Check the data and weights, and estimate what `train` would take. No run or store is written."""
    run = Run(Path(out) if out else default_folder(experiment))
    loaded = Experiment.load(experiment, overrides).with_earlier_defaults(run).with_store()
    require_usable(run, loaded, data_root())
    with rehearsing(run.path, meteor) as rehearsal:
        rehearsal.add(loaded, [run])
    return rehearsal.estimate


@contextmanager
def rehearsing(out: Path, meteor: bool) -> Iterator["Rehearsal"]:
    """Its files go to a temporary folder near `out`, since that disk's speed and permissions count."""
    if processes.count() > 1:
        raise LfanError("A dry run times one process. Start it without torchrun.")
    with writing(out):
        scratch = TemporaryDirectory(prefix=".lfan-dry-run-", dir=nearest_folder(out))
    with scratch:
        yield Rehearsal(out, Path(scratch.name).absolute(), meteor)


class Rehearsal:
    def __init__(self, out: Path, scratch: Path, meteor: bool) -> None:
        self.out, self.scratch, self.meteor, self.root = out, scratch, meteor, data_root()
        self.estimate, self.sampler, self.most_cached = Estimate(), Sampler(), 0.0
        self.watch = Stopwatch(self.estimate, torch.device("cpu"))
        self.meteor_seconds: dict[str, float] = {}  # by scorer

    def add(self, experiment: Experiment, runs: Sequence[Run], extra_starts: int = 0) -> Rehearsed:
        """Count `runs`, which differ only in their seeds. A sweep also starts each variant to check it."""
        config, starts = experiment.training, len(runs) + extra_starts
        device = self.watch.device = pick_device(experiment.device)
        require_trackers(config.trackers)
        fresh = sum(not run.state.exists() for run in runs)
        plan = self.watch.time("set-up", starts, partial(self._plan, experiment, fresh > 0))
        store = Path(experiment.data.store or self.out)
        dataset = self.sampler.dataset(plan, experiment.device, self.watch, store)
        model, trainer = self.watch.time(
            "set-up", starts, partial(self._begin, experiment, dataset, fresh > 0)
        )

        epochs = sum(max(0, config.epochs - len(run.epochs())) for run in runs) if trainer else len(runs)
        search = experiment.search
        if trainer and runs:
            self._train(trainer, experiment, dataset, epochs)
            search = _as_if_trained(trainer, search)
        if runs:
            self.estimate.disk[self.out] += fresh * self._save(model, trainer, epochs)
            self._caption(model.network, search, experiment, dataset, epochs, len(runs))
            self._score(experiment, dataset, len(runs))
        self.estimate.device, self.estimate.runs = str(device), self.estimate.runs + len(runs)
        self.estimate.memory = (peak := _peak_memory()) and round(peak + self.most_cached)
        if device.type == "cuda":
            self.estimate.gpu_memory = torch.cuda.max_memory_reserved(device)
        return Rehearsed(model.network, search, dataset)

    def _plan(self, experiment: Experiment, fresh: bool) -> DataPlan:
        drawn, store, folder = experiment.data.drawn, experiment.data.store, self.out
        if drawn and not drawn.folder(folder, store).exists():  # these clips are not left behind either
            folder = self.scratch
            if not drawn.folder(folder, store).is_relative_to(folder):
                experiment = experiment.with_store(folder / Path(store or "").name)
        plan = plan_data(experiment, self.root, folder)
        if isinstance(plan.supply, StoreSupply):
            plan.supply.keep_store = True
        if fresh:
            check_sources(experiment, plan, self.root)
        return plan

    def _begin(
        self, experiment: Experiment, dataset: Dataset, fresh: bool
    ) -> tuple[Beginning, Trainer | None]:
        check_features(dataset, experiment.model)
        model = random_model(experiment, dataset)
        if fresh and experiment.recipe:
            require_present_weights(dataset, experiment.recipe)
        if fresh:
            initialise(model, experiment, _capped(dataset, CLIPS_TO_INITIALISE), self.root)
        model.network.to(self.watch.device)
        return model, new_trainer(model, experiment, dataset) if model.learner else None

    def _train(self, trainer: Trainer, experiment: Experiment, dataset: Dataset, epochs: int) -> None:
        config, batches, chance = experiment.training, trainer.batches, np.random.default_rng(0)
        planning = partial(batches.plan, config.videos_per_batch, config.captions_per_video, chance)
        plan = self.watch.time("training", epochs, planning)
        some, pooled = list(islice(cycle(plan), MOST_REPETITIONS)), dataset.pooled()
        if not experiment.caption_corpus.text_only:
            ids = list(dict.fromkeys(batches.lessons[clip].store_id for batch in some for clip, _ in batch))
            size = len(pooled) * mean_bytes([dataset.reader.read(it) for it in ids[:MOST_REPETITIONS]])
            cached = min(size, config.cache_mib * 2**20)
            self.most_cached = max(self.most_cached, cached)
            in_memory = spread(ids, round(len(ids) * cached / size))
            batches.reader = CachedReader(dataset.reader, in_memory, MOST_CACHED)
        # Each fold trains on all but its own share of the pool, and the final model on the whole.
        rounds = config.folds * len(pooled) / len(dataset.splits["train"]) if config.folds else 1
        self.estimate.steps += (steps := round(epochs * len(plan) * rounds))
        gradients, numbers = Gradients(trainer.learner.train()), count()
        loaded = load_batches(batches, some, config, trainer.device)
        with reusing_memory(trainer.device.type), if_out_of_memory(LESS_MEMORY):
            self.watch.time(
                "training", steps, lambda: trainer.step(gradients, next(loaded), next(numbers), len(plan))
            )

    def _save(self, model: Beginning, trainer: Trainer | None, epochs: int) -> int:
        """Returns the size of a run."""
        run = Run(self.scratch / "run")
        weights = trainer.result.weights() if trainer else model.network.state_dict()
        dtype = getattr(torch, trainer.config.saved_dtype if trainer else "float32")

        def save() -> None:
            replace(model.checkpoint, weights=weights).write(run.model, dtype)
            run.save_state(trainer.state_dict() if trainer else {"weights": weights})

        self.watch.time("training", epochs, save)
        return sum(it.stat().st_size for it in run.path.rglob("*.*"))

    def _caption(
        self,
        network: Network,
        search: SearchConfig,
        experiment: Experiment,
        dataset: Dataset,
        epochs: int,
        runs: int,
    ) -> None:
        """Validation after each epoch, and the final captions. The start of a run captions them too."""
        config, start, splits = experiment.training, experiment.start_from, dataset.splits
        batch = spread(splits["validation"], config.evaluation_batch)
        finals = runs * (2 if start and "decoder" in start.parts else 1)
        validated = epochs * len(splits["validation"])
        if config.folds:  # after 1, 2, 4 and so on epochs
            validated = runs * (config.epochs.bit_length() + 1) * len(dataset.pooled())
        clips = validated + finals * (len(splits["validation"]) + len(splits["test"]))
        scorer = scorer_for(experiment.scoring, batch)
        captioning = partial(predict, network, batch, dataset.reader, search, len(batch))
        self.watch.time("captioning", clips / len(batch), lambda: scorer.main_score(captioning()))

    def _score(self, experiment: Experiment, dataset: Dataset, runs: int) -> None:
        """Some of this work is fixed and some grows, so a large data set is timed at two smaller sizes."""
        small, large = (_capped(dataset, most) for most in CLIPS_TO_SCORE)
        scoring, scores = experiment.scoring, partial(_baselines_and_verdict, experiment)
        if _size(large) == _size(dataset):
            self.watch.time("scoring", runs, partial(scores, dataset))
        else:
            less, more = (self.watch.once(partial(scores, each))[1] for each in (small, large))
            per_clip = max(0, more - less) / (_size(large) - _size(small))
            self.estimate.seconds["scoring"] += runs * (more + per_clip * (_size(dataset) - _size(large)))
        if self.meteor and scoring.type not in self.meteor_seconds:  # nearly all of it is Java's start
            captions = {clip.video_id: clip.captions[0] for clip in small.splits["test"]}
            with_meteor = partial(scored, captions, small, "test", scoring, meteor=True)
            self.meteor_seconds[scoring.type] = self.watch.once(with_meteor)[1]
        self.estimate.seconds["scoring"] += (
            runs * len(SCORED_SPLITS) * self.meteor_seconds.get(scoring.type, 0)
        )


def _as_if_trained(trainer: Trainer, search: SearchConfig) -> SearchConfig:
    """A new decoder would end its captions at once, or never. This makes it write ones of a usual length."""
    network = trainer.learner.model
    prior = torch.zeros(len(network.vocabulary.tokens))
    prior[network.vocabulary.special_ids.end] = -30
    network.decoder.seed_prior(prior)
    lengths = [len(caption) - 1 for lesson in trainer.batches.lessons for caption in lesson.captions]
    usual = max(1, round(np.percentile(lengths, LENGTH_PERCENTILE)))
    return search.model_copy(update={"max_tokens": min(usual, search.max_tokens)})


def _baselines_and_verdict(experiment: Experiment, dataset: Dataset) -> None:
    """The nearest neighbours' captions stand in for the model's."""
    others = baseline_captions(dataset, experiment.scoring, experiment.training.folds)
    for captions in [own := others["nearest"], *others.values()]:
        for split in SCORED_SPLITS:
            scored(captions, dataset, split, experiment.scoring, meteor=False)
    judge(own, others, scorer_for(experiment.scoring, dataset.splits["test"], own), "test clips")


def _capped(dataset: Dataset, most: int) -> Dataset:
    return replace(dataset, splits={split: spread(clips, most) for split, clips in dataset.splits.items()})


def _size(dataset: Dataset) -> int:
    return sum(map(len, dataset.splits.values()))


def _peak_memory() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
