"""Small real files and models for the tests."""

from fractions import Fraction

import av
import numpy as np
import pytest
import torch
import yaml
from huggingface_hub import hf_hub_download

from lfan.checkpoint.model_folder import Checkpoint
from lfan.checkpoint.run_folder import Run
from lfan.evaluation.opening import Setup, open_dataset
from lfan.kinds.config import ModelConfig
from lfan.kinds.corpus import CaptionCorpus
from lfan.models.decoders import DECODERS
from lfan.models.encoders import ENCODERS
from lfan.structures import Features, Stream, StreamShape
from lfan.text.vocabulary import Vocabulary

SHAPES = {
    "appearance": StreamShape(7, "frames"),
    "motion": StreamShape(5, "frames"),
    "regions": StreamShape(6, "regions"),
}
PAD, START, END, UNKNOWN = Vocabulary.special_ids
VOCABULARY_SIZE = 11
GREY_STEP = 8
# The pretrained one brings its own vocabulary, and has its own tests.
OWN_DECODERS = [name for name in DECODERS.built_in if name not in ("pretrained", "vision_language")]
OWN_ENCODERS = [name for name in ENCODERS.built_in if name != "tokens"]  # that reads only a tower's stream


def require_hub_model(name):
    try:
        hf_hub_download(name, "config.json")
    except Exception:
        pytest.skip(f"needs {name} from the Hub")


def numbered_frames(count, width=64, height=48):
    """Frame i is a flat grey of i × GREY_STEP, which survives compression."""
    return [np.full((height, width, 3), index * GREY_STEP, np.uint8) for index in range(count)]


def frame_number(image):
    return round(float(np.asarray(image).mean()) / GREY_STEP)


def write_video(
    path, frames, codec="libx264", fps=10, milliseconds=None, options=None, prepare=None, **container
):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", options=container) as file:
        stream = file.add_stream(codec, rate=fps, options=options or {})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        if milliseconds:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            if milliseconds:
                frame.pts, frame.time_base = milliseconds[index], Fraction(1, 1000)
            file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    return path


def write(folder, name, text):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_bytes(text.encode())
    return folder / name


def write_yaml(path, values):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(values), encoding="utf-8")
    return path


_GRAPH_FAMILY = {"width": 16, "bilstm_width": 6, "latent_nodes": 3}
_TRANSFORMER = {"width": 12, "heads": 2}
TINY_PARTS = {
    "lfan": _GRAPH_FAMILY | {"graph": {"width": 8}},
    **dict.fromkeys(["baseline", "gcn", "gat"], _GRAPH_FAMILY),
    "mean_pool": {"width": 16},
    "st2": _TRANSFORMER | {"state_size": 3},
    "temporal_conv": _TRANSFORMER | {"layers": 1, "halvings": 1},
    "transformer": _TRANSFORMER,
    "recurrent": {"width": 12, "embedding_width": 8, "attention_width": 6},
}


def tiny_model_config(encoder=None, decoder=None):
    parts = {
        "encoder": {"type": "lfan"} | (encoder or {}),
        "decoder": {"type": "recurrent"} | (decoder or {}),
    }
    return {name: TINY_PARTS[part["type"]] | part for name, part in parts.items()}


def build_network(model, shapes=SHAPES, vocabulary_size=VOCABULARY_SIZE, entries=()):
    """From a `model` section. `entries` are the ids of a caption corpus."""
    config = ModelConfig.of(model)
    vocabulary = Vocabulary([f"word{number}" for number in range(4, vocabulary_size)])
    return config.kind(config, shapes, vocabulary, None, CaptionCorpus({name: ["word4"] for name in entries}))


def tiny_model(
    encoder=None,
    decoder=None,
    shapes=SHAPES,
    vocabulary_size=VOCABULARY_SIZE,
    jolt=0.2,
    seed=0,
    entries=(),
    **kind,
):
    """The jolt moves DyReg's gains off zero, where the block would be the identity and hide its faults."""
    torch.manual_seed(seed)
    network = build_network(tiny_model_config(encoder, decoder) | kind, shapes, vocabulary_size, entries)
    return _jolt(network.eval(), jolt)


@torch.no_grad()
def _jolt(network, size):
    for parameter in network.parameters():
        parameter += size * torch.randn_like(parameter)
    return network


def dataset_of(run, *splits):
    return open_dataset(Run(run), Setup.of_run(Run(run)).data, splits)


def load_network(path):
    return Checkpoint.read(path).network()


def video_of(streams):
    """The first video of a batch, as a reader gives it."""
    return {
        name: Features(stream.values[0].numpy())
        if stream.kind == "frames"
        else Features(**{key: part[0].numpy() for key, part in vars(stream).items() if part is not None})
        for name, stream in streams.items()
    }


def random_streams(videos=3, frames=5, regions=4, shapes=SHAPES):
    streams = {}
    for name, shape in shapes.items():
        axes = (videos, frames) if shape.kind == "frames" else (videos, frames, regions)
        boxes = torch.rand(*axes, 2, 2).sort(dim=-2).values.flatten(-2) if shape.regions else None
        streams[name] = Stream(torch.randn(*axes, shape.width), torch.ones(axes, dtype=torch.bool), boxes)
    return streams


def map_streams(streams, change):
    """Apply `change` to every tensor."""
    return {
        name: Stream(*(None if part is None else change(part) for part in vars(stream).values()))
        for name, stream in streams.items()
    }


def random_targets(videos=3, captions=2, length=4):
    return torch.randint(4, VOCABULARY_SIZE, (videos, captions, length))


# Random weights: these tests are about the plumbing, and must not need a download.
TINY_RECIPE = {
    "frames": 3,
    "streams": {
        "appearance": {"type": "timm", "model": "test_resnet", "weights": "random", "size": 32},
        "motion": {"type": "difference", "size": 6},
        "regions": {"type": "timm", "model": "test_resnet", "weights": "random", "size": 64, "cells": 2},
    },
}

TINY_EXPERIMENT = {
    "device": "cpu",
    "data": {"annotations": "captions.jsonl", "videos": "."},
    "recipe": TINY_RECIPE,
    "model": tiny_model_config(decoder={"width": 32}),
    "training": {
        "epochs": 4,
        "videos_per_batch": 5,
        "captions_per_video": 2,
        "lr": 0.02,
        "schedule": "linear",
    },
    "search": {"beam": 2, "max_tokens": 8},
}
