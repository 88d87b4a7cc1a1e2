"""A user's program for release 0.1.0, in steps. Each runs in the unpacked archive and returns what it saw.

`record.py` ran the steps with the release. `test_release.py` runs them with today's code, and compares.
They use the public interface alone, so a change that needs an edit here would break users' programs too.
"""

import csv
import hashlib
import inspect
import io
import json
import logging
import re
import shutil
import sys
import zipfile
from contextlib import redirect_stdout, suppress
from functools import partial
from operator import attrgetter
from pathlib import Path
from unittest import mock

import h5py
import numpy as np
import torch
import yaml

import lfan
import lfan.parts
from lfan.cli import main

ARCHIVE = Path(__file__).absolute().with_name("0.1.0.zip")
WORK = Path("/tmp/lfan")  # where it was made: runs note absolute paths
STEPS = {}
NETWORKS = ("lfan", "baseline", "gcn", "gat", "mean_pool", "transformer", "st2", "dbm", "temporal_conv")
MODELS = (*NETWORKS, "plugged", "retrieval-only", "text-only")
UNFINISHED = ("averaged", "signs", "retrieving")
ENCODERS = ("lfan", "baseline", "gcn", "gat", "mean_pool", "transformer", "st2", "temporal_conv")
COMMANDS = "caption extract train evaluate score sweep density inspect report serve push"
# Lossless frames, which every build of FFmpeg would give alike.
PROBES = ("frames/test0000", "frames/test0001")
STARTER = Path(lfan.__file__).with_name("starter")
MOVED = "data.store=store"


def unpack(folder):
    """Local weights are named by an absolute path, which the manual says to correct after a move."""
    with zipfile.ZipFile(ARCHIVE) as archive:
        archive.extractall(folder)
    for file in folder.rglob("*"):
        if file.name in ("model.json", "recipe.json", "config.yaml"):
            file.write_bytes(file.read_bytes().replace(bytes(WORK / "clip"), bytes(folder / "clip")))


def run_step(name):
    """Its result as plain values, which don't depend on the working folder."""
    torch.manual_seed(0)
    return json.loads(json.dumps(STEPS[name]()).replace(str(Path.cwd()), "."))


def step(function):
    STEPS[function.__name__] = function
    return function


def step_for(names):
    return lambda function: STEPS.update(
        {f"{function.__name__}-{name}": partial(function, name) for name in names}
    )


def command(line):
    """What `lfan LINE` prints."""
    log, out = logging.getLogger("lfan"), io.TextIOWrapper(io.BytesIO(), encoding="utf-8")
    with (
        mock.patch.multiple(log, handlers=[], propagate=True, level=log.level),
        mock.patch.object(sys, "argv", ["lfan", *line.split()]),
        mock.patch.dict("os.environ", COLUMNS="200"),
        redirect_stdout(out),
    ):
        try:
            main()
        except SystemExit as stop:
            assert not stop.code, f"`lfan {line}` failed"
    out.seek(0)
    return out.read()


def read(path):
    text = Path(path).read_text(encoding="utf-8")
    return json.loads(text) if Path(path).suffix == ".json" else yaml.safe_load(text)


def write_yaml(path, values):
    Path(path).write_text(yaml.safe_dump(values, sort_keys=False), encoding="utf-8")
    return path


def digest(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def fields(value, names):
    return {name: getattr(value, name) for name in names.split()}


def evaluation(result):
    return fields(result, "captions scores")


def alternatives(model, *overrides):
    captioner = lfan.Captioner.from_pretrained(path_or_id=model, overrides=overrides, device="cpu")
    return [[fields(each, "caption score") for each in captioner.alternatives(video)] for video in PROBES]


def losses(run):
    return [epoch["loss"] for epoch in read(f"{run}/history.json")]


def train(experiment, *overrides):
    """A fresh training, which is known by its losses: its captions are still near ties."""
    changes = ["training.epochs=2", *overrides]
    return losses(lfan.train(experiment=experiment, overrides=changes, out="new", meteor=False).run)


def page(path):
    return {"path": Path(path).resolve().relative_to(Path.cwd()).as_posix(), "html": is_html(path)}


def is_html(path):
    return Path(path).read_text(encoding="utf-8").lower().startswith("<!doctype html")


def signature(function):
    parameters = inspect.signature(function).parameters.values()
    positional = [each for each in parameters if each.kind == each.POSITIONAL_OR_KEYWORD]
    return {
        "required": [each.name for each in parameters if each.default is each.empty],
        "positions": {each.name: place for place, each in enumerate(positional)},
        "defaults": {each.name: repr(each.default) for each in parameters if each.default is not each.empty},
    }


# The interface's shape, which includes what cannot run offline: push, serve, Slurm and real backbones.


@step
def signatures():
    names = """density evaluate extract inspect push report score serve signcl_loss sweep to_srt to_vtt train
        Alternative Segment Captioner.from_pretrained Captioner.caption Captioner.alternatives
        Captioner.segments parts.Encoded parts.EncodedWidths parts.Memory parts.Regions parts.Step
        parts.Stream parts.StreamShape parts.Tracks parts.Encoder.forward parts.Extractor.prepare
        parts.Extractor.forward parts.Decoder.forward parts.Decoder.logits parts.Decoder.start
        parts.Decoder.step parts.Decoder.reorder parts.Decoder.seed_embedding parts.Decoder.seed_prior"""
    return {name: signature(attrgetter(name)(lfan)) for name in names.split()} | {
        module.__name__: {name: hasattr(module, name) for name in module.__all__}
        for module in (lfan, lfan.parts)
    }


@step
def flags():
    return {
        name or "lfan": dict.fromkeys(re.findall(r"--[a-z][a-z-]*", command(f"{name} --help")), True)
        for name in ["", *COMMANDS.split()]
    } | {"version": bool(re.match(r"\d+\.\d+", command("--version")))}


def resolved(values):
    """An experiment's every key, from the config.yaml of a run that is stopped before it builds a model."""
    shutil.rmtree("new", ignore_errors=True)
    with suppress(KeyboardInterrupt):
        lfan.train(write_yaml("new.yaml", values), out="new", meteor=False)
    return read("new/config.yaml")


@step
def defaults():
    least = {
        "data": {"annotations": "clips/captions.jsonl", "videos": "clips"},
        "recipe": {"streams": {"motion": {"type": "ctrl_c"}}},
    }
    changes = {name: {"model": {"encoder": {"type": name}}} for name in ENCODERS} | {
        "nothing": {},
        "transformer decoder": {"model": {"decoder": "transformer"}},
        "objectives": {"objectives": {"self_critical": {}, "signcl": {}}},
        "sacrebleu": {"scoring": "sacrebleu"},
    }
    return {name: resolved(least | change) for name, change in changes.items()}


@step
def spelled_out():
    """Each config.yaml of the release names every key, null or not, and is itself an experiment."""
    return {file.stem: resolved(read(file)) for file in sorted(Path("resolved").iterdir())}


@step
def extractor_defaults():
    """Beside ready-made features a recipe only says how they were made, so no backbone is loaded."""
    streams = {name: {"type": name} for name in ("xclip", "i3d", "difference", "faster_rcnn", "detectron2")}
    streams |= {"detr": {"type": "detr"}}
    streams |= {name: {"type": name, "model": "unused"} for name in ("timm", "transformers")}
    values = read("signs.yaml") | {"recipe": {"streams": streams}}
    values["data"] |= {"features": dict.fromkeys(streams, "signs.hdf5"), "joined": None}
    train(write_yaml("new.yaml", values), "training.epochs=1", "objectives.gloss_ctc=null")
    first = read("new/config.yaml")
    lfan.train(write_yaml("new.yaml", first), out="new", meteor=False)
    return first["recipe"]


# What the release wrote.


@step_for(MODELS)
def model(name):
    return {
        "test": evaluation(lfan.evaluate(f"runs/{name}", "test", [MOVED], meteor=False)),
        "alternatives": alternatives(f"runs/{name}/model"),
    }


@step_for(UNFINISHED)
def resume(name):
    before = losses(f"unfinished/{name}")
    result = lfan.train(f"{name}.yaml", out=f"unfinished/{name}", meteor=False)
    return {
        "before": before,
        "losses": losses(result.run),
        "validation": evaluation(result.validation),
        "test": evaluation(result.test),
        "computes": lfan.density(result.run).per_gloss if name == "signs" else alternatives(result.run),
    }


@step_for(("retrieval-only", "text-only"))
def finished(name):
    """Training again changes nothing, and the run's other readers open it."""
    run = Path("runs", name)
    weights = digest(run / "model/weights.safetensors")
    result = lfan.train(run / "config.yaml", [MOVED], out=run, meteor=False)
    return {
        "test": evaluation(result.test),
        "same weights": digest(run / "model/weights.safetensors") == weights,
        "report": page(lfan.report(run, [MOVED], pictures=1)),
        "inspect": {key: lfan.inspect(run)[key] for key in ("kind", "epochs", "problems")},
    }


@step
def start_from():
    parts = "start_from={run: runs/signs, parts: [encoder, decoder, gloss_head]}"
    return {"losses": train("signs.yaml", parts, "training.lr=1e-3"), "config": read("new/config.yaml")}


@step
def start_from_text_only():
    changes = ["start_from.run=runs/text-only", "caption_corpus.text_only=false", "training.lr=1e-3"]
    return train("text-only.yaml", *changes, "model.retrieval.noise=0")


@step
def sweep():
    def weights():
        return {str(file): digest(file) for file in sorted(Path("sweep/runs").glob("*/model/weights.*"))}

    before = weights()
    result = lfan.sweep(file="sweep.yaml", overrides=["seeds=[0,1]"], out="sweep", meteor=False, slurm=())
    printed = command("sweep sweep.yaml device=cpu --out sweep --no-meteor --jobs 1")
    return {
        "trained nothing": weights() == before,
        "runs": sorted(folder.name for folder in Path("sweep/runs").iterdir()),
        "folder": str(result.folder),
        "failed": list(result.failed),
        "tables": [printed, result.table.text(), result.table.markdown(), result.table.latex()],
        "files": [Path(f"sweep/table.{suffix}").read_text(encoding="utf-8") for suffix in ("md", "tex")],
        "csv": list(csv.reader(io.StringIO(result.table.csv()), quoting=csv.QUOTE_NONNUMERIC)),
    }


@step
def sweep_report():
    path = command("report sweep").strip()
    html = Path(path).read_text(encoding="utf-8")
    cells = [cell.strip() for cell in Path("sweep/table.md").read_text(encoding="utf-8").split("|")]
    figures = [cell for cell in cells if re.match(r"[-+]?\d", cell)]
    return page(path) | {"figures": {figure: figure in html for figure in figures}}


@step
def density():
    def measured(result):
        return fields(result, "sdr per_gloss instances method")

    stored = {"labels": "signs.csv", "splits": ["test"], "instances": "labels", "encoding": "utf-8"}
    return {
        "ctc": json.loads(command("density runs/signs --instances ctc --json")),
        "run": measured(lfan.density(source="runs/signs")),
        "labels": measured(lfan.density("signs.hdf5", **stored, picture="new.svg")),
        "spans": measured(lfan.density("store", spans="spans.csv", stream="motion")),
        "printed": [
            command("density signs.hdf5 --labels signs.csv --split test --encoding utf-8 --picture new.png"),
            command("density store --spans spans.csv --stream motion"),
        ],
        "pictures": [Path(name).is_file() for name in ("new.svg", "new.png")],
    }


# New work.


@step_for(("averaged", "signs", "retrieving", "plugged", "text-only"))
def fresh(name):
    return {"losses": train(f"{name}.yaml"), "config": read("new/config.yaml")}


@step
def fresh_other_keys():
    return {"losses": train("other-keys.yaml"), "splits": read("new/splits.json")}


@step
def fresh_rows():
    return {"losses": train("rows.yaml"), "splits": read("new/splits.json")}


@step
def fresh_self_critical():
    """Its loss depends on the samples drawn, so only the run's end is checked."""
    changes = "start_from.run=runs/plugged objectives.self_critical.samples=2 training.epochs=1"
    printed = command(f"train plugged.yaml {changes} --out new --no-meteor")
    return {"epochs": len(losses("new")), "printed": "CIDEr" in printed, "page": page(lfan.report("new"))}


@step
def fresh_drawn():
    data = "data={annotations: null, videos: null, store: null, drawn: {train: 3, validation: 2, test: 2}}"
    return {"epochs": len(train("plugged.yaml", data)), "splits": read("new/splits.json")}


@step
def extract():
    Path("bad.mp4").write_text("not a video")
    made = lfan.extract(
        videos=[*PROBES, "bad.mp4"], recipe="recipe.yaml", out="new", overrides=["fps=4"], device="cpu"
    )
    sums = {}
    for shard in Path("new").glob("*/*.h5"):
        with h5py.File(shard) as file:
            offsets = file["offsets"][:]
            for place, name in enumerate(file["ids"].asstr()):
                rows = slice(*offsets[place : place + 2])
                sums[f"{shard.parent.name}/{name}"] = {
                    key: float(np.abs(file[key][rows]).sum())
                    for key in ("values", "times", "boxes", "mask")
                    if key in file
                }
    again = lfan.extract("clips", "recipe.yaml", "store", part="1/1")
    return {
        "made": fields(made, "extracted present") | {"failed": list(made.failed)},
        "sums": sums,
        "again": fields(again, "extracted present"),
        "printed": command(
            "extract clips --recipe recipe.yaml --out part --set frames=2 --device cpu --part 2/4"
        ),
    }


@step
def caption():
    captioner = lfan.Captioner.from_pretrained("runs/plugged")
    segments = captioner.segments(video=PROBES[0])
    cues = [lfan.Segment(start=0.5, end=3661.25, caption="a <b> & c")]
    start = f"caption {PROBES[0]} --model runs/plugged"
    try:
        captioner.caption("clips/captions.jsonl")
    except lfan.LfanError as error:
        refusal = isinstance(error, lfan.VideoError)
    return {
        "caption": captioner.caption(video=PROBES[0]),
        "segments": [fields(each, "start end caption") for each in segments],
        "subtitles": [lfan.to_srt(segments=cues), lfan.to_vtt(segments=cues)],
        "refusal": refusal,
        "text": command(f"{start} --set search.beam=1 --device cpu"),
        "json": json.loads(command(f"{start} --format json --alternatives 2 --segments")),
        "srt": command(f"{start} --format srt"),
        "vtt": Path(command(f"{start} --format vtt --out new").strip()).read_text(encoding="utf-8"),
    }


@step
def search():
    return [
        alternatives("runs/lfan", f"search={{{settings}}}")
        for settings in (
            "beam: 1, max_tokens: 3",
            "beam: 4, length_penalty: 1, no_repeat: 2, mixed_precision: false",
            "beam: 2, samples: 6, temperature: 0.8, consensus: true, fluency: 0.3",
        )
    ]


@step
def evaluate():
    changes = [MOVED, "search.beam=1", "training.evaluation_batch=2", "device=cpu", "scoring.type=sacrebleu"]
    result = lfan.evaluate(
        run="runs/lfan", split="validation", overrides=changes, shuffle_features=True, meteor=False
    )
    result.scores.pop("signature", None)  # it names sacreBLEU's version
    options = "--split validation --predictions new.json --shuffle-features --no-meteor --json"
    return {
        "result": evaluation(result),
        "json": json.loads(command(f"evaluate runs/lfan {MOVED} {options}")),
        "predictions": read("new.json"),
    }


@step
def score():
    cases = [
        ("runs/lfan/predictions/test.json", "clips/captions.jsonl", {}),
        ("numbered.json", "other.json", {"id_prefix": "vid", "caption_field": "said", "encoding": "latin-1"}),
        ("named.json", "other.json", {"id_map": "ids.txt", "caption_field": "said", "encoding": "latin-1"}),
        ("lines.txt", "numbered.json", {"lines": True}),
        (
            "lines.txt",
            "reference-lines.txt",
            {"reference_lines": True, "sacrebleu": True, "tokenize": "intl"},
        ),
    ]
    scores = []
    for predictions, references, options in cases:
        words = [
            f"--{key.replace('_', '-')} {'' if value is True else value}" for key, value in options.items()
        ]
        scores += [
            lfan.score(predictions=predictions, references=references, meteor=False, **options),
            json.loads(
                command(f"score {predictions} --references {references} {' '.join(words)} --no-meteor --json")
            ),
        ]
    return [{key: value for key, value in each.items() if key != "signature"} for each in scores]


@step
def inspect_files():
    paths = ("clips/test0000.mp4", "clips", "clips/captions.jsonl", "store", "runs/st2/model")
    return [lfan.inspect(path=path, encoding="utf-8") for path in paths] + [
        json.loads(command("inspect signs.csv --encoding utf-8 --json"))
    ]


@step
def report():
    options = {"out": "new.html", "split": "validation", "pictures": 1, "videos": "clips"}
    printed = command(f"report runs/st2 {MOVED} --out other.html --split test --pictures 0 --videos clips")
    return [page(lfan.report(source="runs/retrieving", overrides=[MOVED], **options)), page(printed.strip())]


@step
def signcl_loss():
    features, lengths = torch.arange(2 * 30 * 4.0).reshape(2, 30, 4).square().sin(), torch.tensor([5, 4])
    mask = torch.arange(30) < torch.tensor([[30], [24]])
    cases = [{}, {"variant": "official"}, {"gap": 3, "threshold": 4.0, "negatives": 2}]
    return [
        lfan.signcl_loss(features=features, mask=mask, text_lengths=lengths, **options).item()
        for options in cases
    ]


@step
def starter_files():
    """Which starter the next step is about."""
    files = sorted(STARTER.iterdir())
    return {file.name: digest(file) for file in files if file.suffix != ".md"}


@step
def starter():
    """In float32, since only some CPUs have bfloat16."""
    description = read(shutil.copytree(STARTER, Path("starter")) / "model.json")
    description["recipe"]["mixed_precision"] = False
    Path("starter/model.json").write_text(json.dumps(description), encoding="utf-8")
    return [ranked[:3] for ranked in alternatives("starter")]
