"""The commands that train, and `evaluate`."""

import json
import logging
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import lfan
from lfan.cli.options import AsJson, Meteor, Model, Overrides, Plugins, Prompt, Set, passed_on
from lfan.cli.output import one_line, print_json, print_scores
from lfan.data.formats.records import as_prediction_list
from lfan.io.owned import OwnedFile
from lfan.runtime import processes
from lfan.runtime.errors import LfanError

EXAMPLES_SHOWN = 5

DryRun = Annotated[
    bool,
    Option("--dry-run", help="Only check the data and weights, and estimate the time, disk and memory."),
]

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
    result = lfan.finetune(**passed_on(locals()))
    if result.test.captions:  # a few corrections are kept without any test
        _print_examples(result.test.captions)
        kind = "Agreement with the teacher" if result.teacher else "Scores"
        print(f"{kind} on {len(result.test.captions)} test clips:")
        baselines = {name: it["test"] for name, it in result.baselines.items()}
        columns = {"this model": result.test.scores} | baselines
        # The baselines have no METEOR, which would take longer than all else.
        print_scores({name: {k: v for k, v in it.items() if k != "METEOR"} for name, it in columns.items()})
        print()
    print(f"Caption with it: lfan caption VIDEO --model {result.run}\n{result.verdict}")


def train(
    experiment: Annotated[Path, Argument(help="A YAML experiment, or the name of a packaged base.")],
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Annotated[Path | None, Option(help="The run's folder.", show_default="runs/EXPERIMENT")] = None,
    meteor: Meteor = True,
    dry_run: DryRun = False,
) -> None:
    """Extract what is missing, train, pick the checkpoint on validation and score it. A rerun resumes."""
    if dry_run:
        print(lfan.estimate_training(**passed_on(locals())).text(), end="")
        return
    result = lfan.train(**passed_on(locals()))
    _print_examples(result.test.captions)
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
    changes = [*(overrides or ()), *(settings or ())]
    shared = [each for each in changes if each.startswith(("device=", "scoring", "data."))]
    on_clips = partial(lfan.evaluate, split=split, videos=videos, captions=captions, prompt=prompt)
    measure = partial(on_clips, shuffle_features=shuffle_features, meteor=meteor)
    models = dict.fromkeys([run, *(against or ())], shared) | {run: changes}
    results = {model: measure(model, overrides=own) for model, own in models.items()}
    if predictions and processes.is_main():
        rows = as_prediction_list(results[run].captions)
        OwnedFile(predictions).write(json.dumps(rows, indent=2, ensure_ascii=False) + "\n")
    scores = {model: result.scores for model, result in results.items()}
    if as_json:
        print_json(scores if against else scores[run])
    else:
        print_scores(scores if videos else {split: scores[run]})


def sweep(
    file: Annotated[Path, Argument(help="A YAML sweep, such as those in experiments/sweeps.")],
    overrides: Overrides = None,
    settings: Set = None,
    plugins: Plugins = None,
    out: Annotated[Path | None, Option(help="The sweep's folder.", show_default="runs/SWEEP")] = None,
    meteor: Meteor = True,
    jobs: Annotated[
        int | None, Option(min=1, help="Train this many runs at once, each in its own process.")
    ] = None,
    slurm: Annotated[
        list[str] | None,
        Option(help="Send the runs to Slurm, with a setting such as partition=gpu. Repeat for several."),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Train variants with several seeds, and compare them in one table. A rerun does only what is missing."""
    if dry_run:
        print(lfan.estimate_sweep(**passed_on(locals() | {"jobs": None, "slurm": None})).text(), end="")
        return
    result = lfan.sweep(**passed_on(locals()))
    print(result.table.text(), end="")
    log.info("The table is in %s, as Markdown, CSV and LaTeX.", result.folder)
    if result.failed:
        raise Exit(1)


def _print_examples(captions: dict[str, str]) -> None:
    for video_id, text in islice(captions.items(), EXAMPLES_SHOWN):
        print(f"{one_line(video_id)}\t{one_line(text)}")
    print()
