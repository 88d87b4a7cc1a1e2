"""How `0.1.0.zip` was made. The archive is never regenerated; this is here to say what it holds.

    PYTHONPATH=A_CHECKOUT_OF_6b44caf python tests/release/record.py

All data is constructed, and the CLIP has random weights. Dropout is off in what will be trained further,
since its draws differ between kinds of CPU.
"""

import json
import logging
import os
import random
import shutil
import signal
import sys
import zipfile
from contextlib import chdir, suppress
from pathlib import Path

import av
import h5py
import numpy as np
import program
import torch
import transformers
from program import ARCHIVE, WORK, write_yaml
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import lfan
from lfan.config.loading import load_yaml

RELEASE = Path(lfan.__file__).parents[1]
ENTRY_POINTS = """[lfan.encoders]
my_gru = outside_parts:GruEncoder
[lfan.decoders]
elman = outside_parts:ElmanDecoder
[lfan.extractors]
colours = outside_parts:Colours
ctrl_c = outside_parts:CtrlC
"""
WORDS = "small large red green blue yellow white circle square triangle left right up down"
RECIPE = {
    "frames": 4,
    "dtype": "float32",
    "streams": {
        "appearance": {"type": "colours"},
        "motion": {"type": "difference", "size": 3, "seconds": 0.2},
        "regions": {"type": "colours", "regions": True},
    },
}
GRAPH = {"width": 12, "dropout": 0, "bilstm_width": 4, "latent_nodes": 2}
ATTENTION = {"width": 12, "heads": 2, "feedforward_width": 16, "dropout": 0}
RECURRENT = {"type": "recurrent", "width": 12, "embedding_width": 6, "attention_width": 4, "dropout": 0}
TRANSFORMER = ATTENTION | {"type": "transformer", "layers": 1, "max_positions": 28, "biased_keys": 4}
MEAN_POOL = {"type": "mean_pool", "width": 12, "dropout": 0}
BASE = {
    "device": "cpu",
    "data": {"annotations": "clips/captions.jsonl", "videos": "clips", "store": "store"},
    "recipe": "recipe.yaml",
    "model": {"inputs": {"normalize": "scale"}, "encoder": MEAN_POOL, "decoder": RECURRENT},
    "training": {"epochs": 12, "videos_per_batch": 4, "captions_per_video": 3, "lr": 0.02},
    "search": {"beam": 3, "max_tokens": 8},
}
NETWORKS = {
    "lfan": (GRAPH | {"type": "lfan", "graph": {"width": 4, "grid": 2}, "latent_residual": True}, {}),
    "baseline": (GRAPH | {"type": "baseline"}, {"language_cell": "lstm"}),
    "gcn": (GRAPH | {"type": "gcn", "max_regions": 3}, {"attention_cell": "gru"}),
    "gat": (GRAPH | {"type": "gat", "graph": {"heads": 2, "layers": 2}}, TRANSFORMER),
    "mean_pool": (MEAN_POOL, TRANSFORMER | {"tie_embedding": True, "biased_keys": None}),
    "transformer": (ATTENTION | {"type": "transformer", "max_frames": 4}, {}),
    "st2": (ATTENTION | {"type": "st2", "state_size": 3, "max_frames": 4}, TRANSFORMER),
    "dbm": (
        ATTENTION | {"type": "st2", "state_size": 2, "max_frames": 4, "mixer": "dbm", "join": "concatenate"},
        TRANSFORMER | {"embedding_width": 6, "layers": 2},
    ),
    "temporal_conv": (ATTENTION | {"type": "temporal_conv", "layers": 1, "halvings": 1, "kernel": 3}, {}),
    "plugged": ({"type": "my_gru", "stream": "appearance", "width": 8}, {"type": "elman"}),
}


class CtrlCAfterTwoEpochs(logging.Handler):
    def emit(self, record):
        if record.getMessage().startswith("Epoch 2 of"):
            signal.raise_signal(signal.SIGINT)


def write_json(path, values, encoding="utf-8"):
    Path(path).write_text(json.dumps(values, ensure_ascii=False), encoding=encoding)


def install_parts():
    metadata = Path("site/outside_parts-1.0.dist-info")
    metadata.mkdir(parents=True)
    (metadata / "METADATA").write_text("Name: outside-parts\nVersion: 1.0\n")
    (metadata / "entry_points.txt").write_text(ENTRY_POINTS)
    sys.path.append(str(WORK / "site"))


def draw_clips():
    data = {"drawn": {"train": 16, "validation": 4, "test": 4}}
    lfan.train(write_yaml("drawing.yaml", BASE | {"data": data}), out="drawing", meteor=False)
    shutil.move("drawing/drawn", "clips")
    shutil.rmtree("drawing")
    Path("drawing.yaml").unlink()
    for folder in map(Path, program.PROBES):
        folder.mkdir(parents=True)
        with av.open(f"clips/{folder.name}.mp4") as video:
            for number, frame in enumerate(video.decode(video=0)):
                frame.to_image().save(folder / f"{number}.png")


def make_clip_model():
    words = ["?", *WORDS.split(), "<end>"]
    tokenizer = Tokenizer(models.WordLevel({word: at for at, word in enumerate(words)}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    end = len(words) - 1
    tokenizer.post_processor = processors.TemplateProcessing("$A <end>", special_tokens=[("<end>", end)])
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained("clip")
    tower = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    config = transformers.CLIPConfig(
        text_config=tower | {"vocab_size": len(words), "bos_token_id": 0, "eos_token_id": end},
        vision_config=tower | {"image_size": 16, "patch_size": 8},
        projection_dim=12,
    )
    torch.manual_seed(0)
    transformers.CLIPModel(config).save_pretrained("clip")
    crop = {"size": {"shortest_edge": 16}, "crop_size": {"height": 16, "width": 16}}
    transformers.CLIPImageProcessor(**crop).save_pretrained("clip")


def make_signs():
    """Each gloss lights one channel, between frames of rest."""
    chance, rows = np.random.default_rng(0), ["id,split,gloss"]
    with h5py.File("signs.hdf5", "w") as file:
        for number, split in enumerate(["train"] * 16 + ["val"] * 8 + ["test"] * 8):
            frames = chance.normal(scale=0.1, size=(chance.integers(6, 10), 5))
            frames[1:-1, number % 4] += 2
            file[f"{number:03d}"] = frames.astype(np.float16)
            rows.append(f"{number:03d},{split},{['RAIN', 'SNOW', 'SUN', 'WIND'][number % 4]}")
    Path("signs.csv").write_text("\n".join(rows))
    spans = [f"train{number:04d},{'AB'[number % 2]},0,3" for number in range(8)]
    Path("spans.csv").write_text("\n".join(["video_id,gloss,start,end", *spans]))


def make_text_files():
    rows = [json.loads(line) for line in Path("clips/captions.jsonl").read_text().splitlines()]
    other = [{"id": f"vid{n}", "said": [*row["captions"], "déjà vu"]} for n, row in enumerate(rows)]
    write_json("other.json", other, "latin-1")
    Path("ids.txt").write_text("".join(f"{row['video_id']} vid{n}\n" for n, row in enumerate(rows)))
    guesses = [row["captions"][1].replace("small", "large") for row in rows[:5]]
    write_json("numbered.json", [{"id": str(n), "caption": text} for n, text in enumerate(guesses)])
    write_json("named.json", [{"id": f"train{n:04d}", "caption": text} for n, text in enumerate(guesses)])
    Path("lines.txt").write_text("\n".join(row["captions"][2] for row in rows[:5]))
    Path("reference-lines.txt").write_text("\n".join(row["captions"][0] for row in rows[:5]))
    chance = random.Random(0)
    vectors = [[word, *(f"{chance.gauss():.2f}" for _ in range(6))] for word in WORDS.split()]
    Path("vectors.txt").write_text("".join(" ".join(line) + "\n" for line in vectors))
    kites = [
        {"id": word, "caption": [f"one {word} kite flies", f"some {word} kite soars", f"a {word} kite"]}
        for word in WORDS.split()
    ]
    write_json("kites.json", kites)
    pieces = ["[UNK]", "a", "the", "is", "mov", "slid", "##es", "##ing", *WORDS.split()]
    Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(pieces)})).save("pieces.json")
    with h5py.File("rows.h5", "w") as file:
        file["feats"] = np.random.default_rng(0).normal(size=(len(rows), 5, 3)).astype(np.float32)


def write_experiments():
    def experiment(name, **changes):
        write_yaml(f"{name}.yaml", {"base": "base.yaml"} | changes)

    for name, (encoder, decoder) in NETWORKS.items():
        experiment(name, model={"encoder": encoder, "decoder": decoder})
    experiment("dbm", **dbm())
    experiment(
        "averaged",
        base=["lfan.yaml"],
        objectives={"cross_entropy": {"label_smoothing": 0.1}},
        training={"epochs": 4, "average_weights": 0.7, "weight_decay": 0.3, "halve_every": 3, "lr": 0.01},
    )
    with_clip = {
        "recipe": {
            "frames": 4,
            "dtype": "float32",
            "streams": dict.fromkeys(RECIPE["streams"]) | {"clip": {"type": "transformers", "model": "clip"}},
        },
        "model": {"retrieval": {"stream": "clip", "neighbours": 3, "width": 8}, "decoder": TRANSFORMER},
    }
    experiment("retrieving", **with_clip, training={"epochs": 4, "lr": 0.01})
    experiment("retrieval-only", base="retrieving.yaml", model={"decoder": None}, search={"consensus": True})
    experiment(
        "text-only",
        base="retrieving.yaml",
        caption_corpus={"annotations": "kites.json", "text_only": True, "captions_per_key": 2, "cache": "k"},
        model={"inputs": {"normalize": None}, "retrieval": {"bridge": "mix", "sharpness": 2, "noise": 0.1}},
        training={"epochs": 12},
        search={"beam": 4, "consensus": "retrieved", "fluency": 0.4},
    )
    other = {"annotations": ["other.json"], "caption_field": "said", "encoding": "latin-1"}
    experiment(
        "other-keys",
        seed=3,
        data=other | {"id_map": "ids.txt", "split_seed": 2, "skip_missing": True},
        text={"min_count": 2, "max_tokens": 5, "skip_openings": ["the"], "best_captions": 2}
        | {"word_vectors": "vectors.txt"},
        model={"inputs": {"noise": 0.01}},
        objectives={"cross_entropy": {"weight": 2}},
        training={"patience": 3, "evaluation_batch": 2, "workers": 1, "cache_mib": 0, "trackers": []}
        | {"schedule": "linear", "warmup": 0.3, "clip_value": 0.1, "mixed_precision": False},
    )
    splits = {"train": "vid0..vid15", "validation": "vid16..vid19", "test": "vid20..vid23"}
    rows = {"features": {"frames": "rows.h5"}, "row_ids": "vid0..vid23", "feature_frames": 3}
    experiment(
        "rows",
        recipe=None,
        data=other | rows | {"videos": None, "store": None, "splits": splits},
        text={"tokens": "character", "max_tokens": 12},
    )
    signs = {
        "device": "cpu",
        "data": {
            "annotations": "signs.csv",
            "features": {"hands": "signs.hdf5"},
            "joined": {"train": 48, "validation": 6, "test": 6, "min_signs": 4, "max_signs": 5},
        },
        "text": {"verbatim": True},
        "model": {"encoder": NETWORKS["temporal_conv"][0], "decoder": TRANSFORMER},
        "objectives": {"signcl": {"gap": 6, "threshold": 5, "negatives": 3}, "gloss_ctc": {"weight": 0.5}},
        "training": {"epochs": 4, "videos_per_batch": 8, "lr": 0.01, "schedule": "linear"},
        "search": {"beam": 2, "max_tokens": 6},
    }
    write_yaml("signs.yaml", signs)
    variants = {
        "smoothed": {"objectives.cross_entropy.label_smoothing": 0.2, "objectives.signcl": {"gap": 1}},
        "plain": {},
    }
    settings = {"common": {"data.store": None}, "grid": {"training.epochs": [8]}, "seeds": [0, 1]}
    comparison = {"variants": variants, "baseline": "plain training.epochs=8", "density": False}
    write_yaml("sweep.yaml", {"base": "base.yaml"} | settings | comparison)


def dbm():
    """This model also has word pieces, whitened inputs and float16 weights."""
    encoder, decoder = NETWORKS["dbm"]
    return {
        "model": {"inputs": {"normalize": "whiten"}, "encoder": encoder, "decoder": decoder},
        "text": {"tokens": "wordpiece", "wordpiece_model": "pieces.json"},
        "training": {"saved_dtype": "float16"},
    }


def train_runs():
    for name in (*program.MODELS, "signs", "retrieving"):
        lfan.train(f"{name}.yaml", out=f"runs/{name}", meteor=False)
        if f"finished-{name}" not in program.STEPS:
            Path(f"runs/{name}/state.pt").unlink()  # to keep the archive small
    lfan.sweep("sweep.yaml", out="sweep", meteor=False)
    log = logging.getLogger("lfan")
    log.setLevel(logging.INFO)
    log.addHandler(stop := CtrlCAfterTwoEpochs())
    for name in program.UNFINISHED:
        with suppress(KeyboardInterrupt):
            lfan.train(f"{name}.yaml", out=f"unfinished/{name}", meteor=False)
    log.removeHandler(stop)
    Path("resolved").mkdir()
    for name, values in program.defaults().items():
        write_yaml(f"resolved/{name}.yaml", values)
    shutil.rmtree("new")
    Path("new.yaml").unlink()


def shipped_files():
    files = [*RELEASE.glob("features/recipes/*.yaml"), *RELEASE.glob("experiments/base/*.yaml")]
    return {file.relative_to(RELEASE).as_posix(): load_yaml(file) for file in sorted(files)}


def record(name):
    """Each step gets a fresh copy in another place, as it does in the tests."""
    copy = WORK.with_name("lfan-step")
    program.unpack(copy)
    print(name, flush=True)
    try:
        with chdir(copy):
            return program.run_step(name)
    finally:
        shutil.rmtree(copy)


def main():
    os.environ["LFAN_DATA"] = "."
    WORK.mkdir()
    with chdir(WORK):
        install_parts()
        write_yaml("recipe.yaml", RECIPE)
        write_yaml("base.yaml", BASE)
        for make in (draw_clips, make_clip_model, make_signs, make_text_files, write_experiments, train_runs):
            make()
    with zipfile.ZipFile(ARCHIVE, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(WORK.rglob("[!.]*")):
            if file.is_file():
                archive.write(file, file.relative_to(WORK))
    shutil.rmtree(WORK)
    sys.path.append(str(WORK.with_name("lfan-step") / "site"))
    recorded = {"steps": {name: record(name) for name in program.STEPS}, "shipped": shipped_files()}
    with zipfile.ZipFile(ARCHIVE, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("recorded.json", json.dumps(recorded, indent=1))


if __name__ == "__main__":
    main()
