"""Reports on the folders that lfan writes. A damaged file is a problem, and the rest is still described."""

from pathlib import Path
from typing import Any

from lfan.inspection.features import noting
from lfan.io.files import read_json
from lfan.runtime.errors import some_of
from lfan.sweeps.files import read_header


def describe_run(path: Path) -> dict[str, Any]:
    from lfan.checkpoint.run_folder import Run  # these import torch
    from lfan.training.experiment import Experiment

    run = Run(path)
    report = {"kind": "run", **run.header(), "epochs": 0}
    problems: list[str] = []
    with noting(problems):
        Experiment.parse(run.settings() | {"objectives": {}}, run.config)  # those may be plug-ins
    with noting(problems):
        report["epochs"] = len(run.epochs())
    with noting(problems):
        if run.state.exists():
            run.load_state()
    with noting(problems):
        if report["epochs"] or run.model.exists():
            report |= describe_model(run.model)
    with noting(problems):
        if run.metrics.exists():
            report["metrics"] = read_json(run.metrics)
        else:
            problems.append("Training has not finished. Run the same command again to resume it.")
    return report | {"problems": problems}


def describe_sweep(path: Path) -> dict[str, Any]:
    runs = read_header(path).runs
    unfinished = [run.label for run in runs if not run.has_scores(path)]
    problems = [f"Unfinished: {some_of(unfinished)}. Run the sweep again."] if unfinished else []
    return {"kind": "sweep", "runs": list(map(dict, runs)), "problems": problems}


def describe_model(path: Path) -> dict[str, Any]:
    from lfan.checkpoint.model_folder import Checkpoint  # these import torch
    from lfan.checkpoint.terms import terms_of

    model = Checkpoint.read(path)
    recipe = model.description.plain()["recipe"]
    return {
        "parameters": model.parameter_count(),
        "words": len(model.vocabulary.words),
        "recipe": recipe,
        "captions_raw_video": recipe is not None,
        "corrections": len(model.corrections),
        "terms": terms_of(path),
    }
