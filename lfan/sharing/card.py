"""The model card: terms, data, recipe and scores. It names files, but never the folders that they lie in."""

from collections.abc import Iterator
from pathlib import PureWindowsPath
from typing import Any

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.checkpoint.terms import terms_of
from lfan.config.plain_yaml import dump_yaml


def model_card(run: Run, model: Checkpoint, repo: str) -> str:
    """`run` may be a lone model folder, which has no record of its data or scores."""
    description = model.description.plain()
    settings = {key: description[key] for key in ("model", "search")}
    if run.exists():
        settings |= {key: run.settings()[key] for key in ("objectives", "training", "seed")}
    use = (
        f"```sh\nlfan caption clip.mp4 --model {repo}\n```"
        if description["recipe"]
        else "It was trained on ready-made features and has no recipe, so it cannot caption raw video."
    )
    corrected = f"It holds {len(model.corrections)} corrected captions, with small pictures of their clips."
    sections = [
        "---\nlibrary_name: lfan\npipeline_tag: video-text-to-text\ntags: [video-captioning]\n---",
        f"# {repo}",
        f"A video captioner of {model.parameter_count() / 1e6:.2f} M parameters, apart from its extractors.",
        *([corrected] if model.corrections else []),
        use,
        "## Terms",
        "The terms of all that it was made from apply to this model too. Ask its author about unknown ones.",
        _yaml_block(terms_of(run.path, model.description)),
        *(_data_and_scores(run) if run.exists() else []),
        *(["## Recipe", _yaml_block(description["recipe"])] if description["recipe"] else []),
        "## Settings",
        _yaml_block(_without_folders(settings)),
    ]
    return "\n\n".join(sections) + "\n"


def _data_and_scores(run: Run) -> list[str]:
    saved, header = run.settings(), run.header()
    source, corpus, teacher = saved["data"], saved["caption_corpus"], header.get("teacher")
    scorer = header.get("scorer", saved["scoring"]["type"])  # a run killed at its very end has none
    data = {
        "annotations": list(_file_names(source["annotations"])),
        "constructed": "drawn shapes" if source["drawn"] else source["joined"] and "joined clips",
        "model_labelled_by": teacher and file_name(teacher),
        "videos": {split: len(ids) for split, ids in run.membership().items()},
        "caption_corpus": list(_file_names(corpus["annotations"])),
        "trained_on_text_alone": corpus["text_only"],
        "started_from_run": saved["start_from"] and file_name(saved["start_from"]["run"]),
    }
    chosen = "its length chosen by folds" if run.choice() else "the checkpoint chosen on validation"
    return [
        "## Data",
        _yaml_block({key: value for key, value in data.items() if value}),
        "## Agreement with the teacher" if teacher else "## Scores",
        _score_table(run.scores()),
        f"One run of lfan {header['versions']['lfan']}, with {chosen}. Times 100, by {scorer}.",
    ]


def file_name(path: str) -> str:
    return PureWindowsPath(path).name  # it splits at both / and \


def _without_folders(value: Any) -> Any:
    """A plug-in's settings may name files too."""
    if isinstance(value, dict):
        return {key: _without_folders(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_without_folders, value))
    return file_name(value) if isinstance(value, str) and PureWindowsPath(value).root else value


def _file_names(files: Any) -> Iterator[str]:
    if isinstance(files, str):
        yield file_name(files)
    else:
        for each in files.values() if isinstance(files, dict) else files or ():
            yield from _file_names(each)


def _yaml_block(values: dict[str, Any]) -> str:
    return f"```yaml\n{dump_yaml(values, compact=True)}```"


def _score_table(scores: dict[str, dict[str, Any]]) -> str:
    names = [name for name, value in scores["test"].items() if isinstance(value, float | int)]
    rows = [["split", *names], ["---"] * (len(names) + 1)]
    for split, of_split in scores.items():
        figures = (of_split.get(name) for name in names)
        rows.append([split, *("n/a" if value is None else f"{round(value, 1)}" for value in figures)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)
