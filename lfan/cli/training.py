"""`lfan finetune`, `lfan train` and `lfan evaluate`."""

import json
import logging
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import lfan
from lfan.cli.options import AsJson, Meteor, Model, Overrides, Plugins, Prompt, Set, joined
from lfan.cli.output import print_json, print_scores
from lfan.data.formats.records import as_prediction_list
from lfan.io.owned import OwnedFile
from lfan.runtime import processes
from lfan.runtime.errors import LfanError

if TYPE_CHECKING:
    from lfan.training.pipeline import TrainingResult

EXAMPLES_SHOWN = 5

log = logging.getLogger(__name__)


def finetune(
    videos: Annotated[Path, Argument(help="The folder of your clips.")],
    out: Annotated[Path, Option(help="The run's folder.")],
    overrides: Overrides = None,
    captions: Annotated[Path | None, Option(help="A spreadsheet or other file of their captions.")] = None,
    model: Model = None,
    teacher: Annotated[str | None, Option(help="A model that writes the captions for you.")] = None,
    prompt: Prompt = None,
    settings: Set = None,
    plugins: Plugins = None,
    meteor: Meteor = True,
) -> None:
    """Adapt the starter, or another model, to your clips and your words. A rerun resumes."""
    result = lfan.finetune(
        videos,
        captions,
        out=out,
        model=model,
        teacher=teacher,
        prompt=prompt,
        overrides=joined(overrides, settings),
        meteor=meteor,
    )
    _print_examples(result)
    kind = "Agreement with the teacher" if result.teacher else "Scores"
    print(f"{kind} on {len(result.test.captions)} test clips:")
    columns = {"this model": result.test.scores} | {name: it["test"] for name, it in result.baselines.items()}
    # The baselines have no METEOR, which would take longer than all else.
    print_scores({name: {k: v for k, v in it.items() if k != "METEOR"} for name, it in columns.items()})
    print(f"\nCaption with it: lfan caption VIDEO --model {result.run}\n{result.verdict}")


def train(
    experiment: Annotated[Path, Argument(help="A YAML experiment, or the name of a packaged base.")],
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Annotated[Path | None, Option(help="The run's folder.", show_default="runs/EXPERIMENT")] = None,
    meteor: Meteor = True,
) -> None:
    """Extract what is missing, train, pick the checkpoint on validation and score it. A rerun resumes."""
    result = lfan.train(experiment, joined(overrides, settings), out=out, meteor=meteor)
    _print_examples(result)
    print_scores({"validation": result.validation.scores, "test": result.test.scores})
    log.info("The run is in %s.", result.run)
    log.info("%s", result.verdict)  # programs read the table from standard output, so this goes with the logs


def evaluate(
    run: Annotated[str, Argument(help="A run. With --videos, also `starter`, a model folder or a Hub id.")],
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    split: Annotated[str, Option(help="train, validation or test.")] = "test",
    videos: Annotated[Path | None, Option(help="Score on the clips in this folder.")] = None,
    captions: Annotated[Path | None, Option(help="The reference captions of those clips.")] = None,
    against: Annotated[
        list[str] | None, Option(help="Another model to score on them, beside it. Repeat for several.")
    ] = None,
    prompt: Prompt = None,
    predictions: Annotated[Path | None, Option(help="Write the captions to this JSON file.")] = None,
    shuffle_features: Annotated[
        bool, Option("--shuffle-features", help="A control: give each clip another clip's features.")
    ] = False,
    meteor: Meteor = True,
    as_json: AsJson = False,
) -> None:
    """Caption and score a run's split, or any model on your own clips."""
    if against and not videos:
        raise LfanError("--against compares models on the same clips. Add --videos and --captions.")
    if predictions:
        OwnedFile(predictions).require_free()
    changes = joined(overrides, settings)
    shared = [each for each in changes if each.startswith(("device=", "scoring", "data."))]
    results = {
        model: lfan.evaluate(
            model,
            split,
            changes if model == run else shared,
            shuffle_features=shuffle_features,
            meteor=meteor,
            videos=videos,
            captions=captions,
            prompt=prompt,
        )
        for model in dict.fromkeys([run, *(against or ())])
    }
    if predictions and processes.is_main():
        rows = as_prediction_list(results[run].captions)
        OwnedFile(predictions).write(json.dumps(rows, indent=2, ensure_ascii=False) + "\n")
    scores = {model: result.scores for model, result in results.items()}
    if as_json:
        print_json(scores if against else scores[run])
    else:
        print_scores(scores if videos else {split: scores[run]})


def _print_examples(result: "TrainingResult") -> None:
    for video_id, text in islice(result.test.captions.items(), EXAMPLES_SHOWN):
        print(f"{video_id}\t{text}")
    print()
