"""Reports on the folders that lfan writes. A damaged file is a problem, and the rest is still described."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from lfan.features.store.folder import Store, StoreReader
from lfan.io.files import read_json
from lfan.runtime.errors import LfanError, some_of
from lfan.runtime.progress import track
from lfan.sweeps.header import read_header


def describe_store(path: Path) -> dict[str, Any]:
    store = Store(path)
    reader = StoreReader(store, [])
    streams = {}
    problems: list[str] = []
    for name in store.streams():
        reader.indexes[name] = {}
        with _noting(problems):
            index = reader.indexes[name] = store.index(name)
            shape, not_finite = None, []
            for video_id, location in track(index.items(), f"Checking {name}"):
                features = location.read()
                shape = list(features.values.shape)
                if not all(np.isfinite(array).all() for array in features.arrays().values()):
                    not_finite.append(video_id)
            streams[name] = {"videos": len(index), "shape": shape, "recipe": store.recipe(name)}
            if not_finite:
                problems.append(f"{name} is not finite for {some_of(not_finite)}.")
    complete = reader.fingerprints()
    if partial := sorted({video_id for index in reader.indexes.values() for video_id in index} - {*complete}):
        problems.append(f"Some stream is missing or out of date for {some_of(partial)}. Extract again.")
    return {"kind": "store", "videos": len(complete), "streams": streams, "problems": problems}


def describe_run(path: Path) -> dict[str, Any]:
    from lfan.runs.run import Run  # it imports torch

    run = Run(path)
    report = {"kind": "run", **run.header(), "epochs": 0}
    problems: list[str] = []
    with _noting(problems):
        run.experiment()
    with _noting(problems):
        if run.history.exists():
            if not isinstance(history := read_json(run.history), list):
                raise LfanError(f"{run.history} is damaged. Copy the run again.")
            report["epochs"] = len(history)
    with _noting(problems):
        if run.state.exists():
            run.load_state()
    with _noting(problems):
        if report["epochs"] or run.model.exists():
            report |= describe_model(run.model)
    with _noting(problems):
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
    from lfan.runs.building import parameter_count  # these import torch
    from lfan.runs.saved_model import SavedModel

    model = SavedModel.read(path)
    recipe = model.description.plain()["recipe"]
    return {
        "parameters": parameter_count(model),
        "words": len(model.vocabulary.words),
        "recipe": recipe,
        "captions_raw_video": recipe is not None,
    }


@contextmanager
def _noting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except LfanError as error:
        problems.append(str(error))
