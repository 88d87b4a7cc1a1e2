"""What a trained model has to beat, and the verdict on whether it does."""

from collections.abc import Mapping, Sequence
from itertools import product

from lfan.config.schema import PartConfig
from lfan.data.clips import Clip
from lfan.data.manifest import Dataset
from lfan.data.sampling import spread
from lfan.evaluation.neighbours import Sentences, Views, nearest_clips, views_of
from lfan.evaluation.scoring import Captions
from lfan.metrics.scorer import Scorer
from lfan.metrics.scoring import scorer_for
from lfan.metrics.verdict import Verdict

NEIGHBOURS = (1, 5, 20)
CLIPS_TO_TUNE_ON = 200
NAMES = {
    "constant": "one constant sentence",
    "nearest": "nearest neighbours",
    "start": "the model it started from",
}
ADVICE = {
    NAMES["constant"]: "Check with `lfan report` that the captions describe what is visible, and add clips.",
    NAMES["nearest"]: "Add clips, or more captions for each.",
    NAMES["start"]: "Add clips, or use that model as it is.",
}


def judge(own: Captions, baselines: Mapping[str, Captions], scorer: Scorer, clips: str) -> Verdict:
    """On the clips of `scorer`, which `clips` describes."""
    rivals = {NAMES[name]: scorer.statistics(captions) for name, captions in baselines.items()}
    return Verdict.of("the model", scorer.statistics(own), rivals, scorer, clips)


def with_advice(verdict: Verdict) -> str:
    if verdict.unbeaten:
        return f"{verdict} {ADVICE[verdict.unbeaten[0]]}"
    return f"{verdict} More clips would settle it." if verdict.close else str(verdict)


def baseline_captions(dataset: Dataset, scoring: PartConfig, folds: int | None) -> dict[str, Captions]:
    """For each test clip, and each clip that is validated on. Nearest neighbours are tuned on the latter."""
    views = views_of([*dataset.pooled(), *dataset.splits["test"]], dataset.reader)
    parts = list(dataset.folds(folds)) if folds else [dataset]
    tasks = [(Sentences(part.splits["train"]), part.splits["validation"]) for part in parts]
    setting = _tuned(scoring, tasks, views)
    last = Sentences(dataset.pooled()) if folds else tasks[0][0]
    constant, nearest = Captions(), Captions()
    for sentences, clips in [*tasks, (last, dataset.splits["test"])]:
        constant |= dict.fromkeys((clip.video_id for clip in clips), sentences.best_constant())
        nearest |= _nearest(sentences, clips, views, *setting)
    return {"constant": constant, "nearest": nearest}


def _tuned(
    scoring: PartConfig, tasks: Sequence[tuple[Sentences, list[Clip]]], views: Mapping[str, Views]
) -> tuple[tuple[str, ...], int]:
    """Which views of the features to compare, and how many neighbours to take."""
    tasks = [(sentences, spread(clips, CLIPS_TO_TUNE_ON // len(tasks) or 1)) for sentences, clips in tasks]
    scorer = scorer_for(scoring, [clip for _, clips in tasks for clip in clips])
    every = tuple(next(iter(views.values())))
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
