"""What a trained model has to beat, and a sentence on whether it does."""

import logging
from collections.abc import Mapping, Sequence
from itertools import product

from lfan.data.clips import Clip
from lfan.data.corpus import Corpus
from lfan.data.sampling import spread
from lfan.metrics.comparison import paired_test
from lfan.metrics.scorer import Scorer
from lfan.runs.building import restore_captioner
from lfan.runs.evaluation import predict
from lfan.runs.experiment import Experiment
from lfan.runs.folds import each_fold, pooled
from lfan.runs.saved_model import SavedModel
from lfan.runs.simple_captioners import Sentences, Views, nearest_clips, views_of
from lfan.runtime import processes
from lfan.runtime.devices import pick_device
from lfan.runtime.errors import LfanError

NEIGHBOURS = (1, 5, 20)
CLIPS_TO_TUNE_ON = 200
ENOUGH_TO_JUDGE = 30  # test clips; with fewer, the verdict goes by the folds
NAMES = {
    "constant": "one constant sentence",
    "nearest": "nearest neighbours",
    "start": "the model it started from",
}
ADVICE = {
    "constant": "Check with `lfan report` that the captions describe what is visible, and add clips.",
    "nearest": "Add clips, or more captions for each.",
    "start": "Add clips, or use that model as it is.",
}

Captions = dict[str, str]

log = logging.getLogger(__name__)


def baseline_captions(experiment: Experiment, corpus: Corpus) -> dict[str, Captions]:
    """By baseline, a caption for each test clip, and for each clip that is validated on."""
    captions = processes.on_main(lambda: _without_learning(experiment, corpus))
    validated = pooled(corpus) if experiment.training.folds else corpus.splits["validation"]
    if start := _of_the_start(experiment, corpus, [*validated, *corpus.splits["test"]]):
        captions["start"] = start
    return captions


def verdict(own: Captions, baselines: Mapping[str, Captions], scorer: Scorer, where: str) -> str:
    """On the clips of `scorer`, which `where` describes."""
    rows, metric = scorer.statistics(own), scorer.main_metric
    gains = {
        name: paired_test(
            (scorer.statistics(captions), scorer.from_statistics), (rows, scorer.from_statistics)
        )
        for name, captions in baselines.items()
    }
    opening = f"On {len(rows)} {where}, the model's {metric} of {scorer.main_score(own):.1f}"

    def listed(names: Sequence[str]) -> str:
        return " or ".join(f"{NAMES[name]} ({gains[name].a:.1f})" for name in names)

    if unbeaten := [name for name, it in gains.items() if it.gain <= 0]:
        return f"{opening} does not beat {listed(unbeaten)}. {ADVICE[unbeaten[0]]}"
    if close := [name for name, it in gains.items() if it.p > 0.05]:
        return f"{opening} leads, but not beyond noise over {listed(close)}. More clips would settle it."
    best = max(gains, key=lambda name: gains[name].a)
    return f"{opening} beats every baseline beyond noise. The best of them is {listed([best])}."


def _without_learning(experiment: Experiment, corpus: Corpus) -> dict[str, Captions]:
    """They have the model's training clips, and nearest neighbours are tuned on validation."""
    folds, views = (
        experiment.training.folds,
        views_of([*pooled(corpus), *corpus.splits["test"]], corpus.reader),
    )
    parts = list(each_fold(corpus, folds)) if folds else [corpus]
    tasks = [(Sentences(part.splits["train"]), part.splits["validation"]) for part in parts]
    setting = _tuned(experiment, tasks, views)
    last = Sentences(pooled(corpus)) if folds else tasks[0][0]
    constant, nearest = Captions(), Captions()
    for sentences, clips in [*tasks, (last, corpus.splits["test"])]:
        constant |= dict.fromkeys((clip.video_id for clip in clips), sentences.best_constant())
        nearest |= _nearest(sentences, clips, views, *setting)
    return {"constant": constant, "nearest": nearest}


def _tuned(
    experiment: Experiment, tasks: Sequence[tuple[Sentences, list[Clip]]], views: Mapping[str, Views]
) -> tuple[tuple[str, ...], int]:
    """Which views of the features to compare, and how many neighbours to take."""
    tasks = [(sentences, spread(clips, CLIPS_TO_TUNE_ON // len(tasks) or 1)) for sentences, clips in tasks]
    scorer, every = (
        experiment.scorer([clip for _, clips in tasks for clip in clips]),
        tuple(next(iter(views.values()))),
    )
    choices = dict.fromkeys([*((name,) for name in every[::2]), every[::2], every])

    def score(setting: tuple[tuple[str, ...], int]) -> float:
        return scorer.main_score(
            {k: it for task in tasks for k, it in _nearest(*task, views, *setting).items()}
        )

    compared, _ = max(product(choices, NEIGHBOURS[1:2]), key=score)
    return max(product([compared], NEIGHBOURS), key=score)


def _nearest(
    sentences: Sentences,
    clips: Sequence[Clip],
    views: Mapping[str, Views],
    compared: Sequence[str],
    count: int,
) -> Captions:
    known, asked = ([views[clip.video_id] for clip in side] for side in (sentences.clips, clips))
    chosen = sentences.consensus(nearest_clips(known, asked, compared, count))
    return {clip.video_id: caption for clip, caption in zip(clips, chosen, strict=True)}


def _of_the_start(experiment: Experiment, corpus: Corpus, clips: Sequence[Clip]) -> Captions | None:
    """With its own search. A start that gave only an encoder is no captioner of these clips."""
    if not (start := experiment.start_from) or not {"encoder", "decoder"} <= set(start.parts):
        return None
    try:
        saved = SavedModel.read(start.folder)
    except LfanError as error:  # a run may be resumed without it
        log.warning("The model that this run started from is left out of the baselines. %s", error)
        return None
    captioner = restore_captioner(saved)
    captioner.network.to(pick_device(experiment.device))
    own_search = experiment.model_copy(update={"search": saved.description.search})
    return predict(captioner, clips, corpus.reader, own_search, by_id=not start.adapt)
