"""Every encoder, and every decoder's step, is one graph for `torch.export` and for `torch.compile`."""

from pathlib import Path

import pytest
import torch

from lfan.data.batches import stack_videos
from tests.builders import OWN_DECODERS, OWN_ENCODERS, SHAPES, random_streams, tiny_model, video_of

ENCODER_VARIANTS = {
    **{name: {"encoder": {"type": name}} for name in OWN_ENCODERS},
    "message passing": {"encoder": {"graph": {"width": 8, "dense": False, "rounds": 1}}},
    "dbm": {"encoder": {"type": "st2", "mixer": "dbm", "join": "concatenate"}},
    "regions alone": {"encoder": {"type": "mean_pool"}, "shapes": {"regions": SHAPES["regions"]}},
}


def exported(module, *inputs):
    return torch.export.export(module, inputs).module()


def compiled(module, *_):
    torch.compiler.reset()
    return torch.compile(module, fullgraph=True, backend="eager")


every_tracer = pytest.mark.parametrize("trace", [exported, compiled])


class Stepper(torch.nn.Module):
    def __init__(self, decoder):
        super().__init__()
        self.decoder = decoder

    def forward(self, state, previous):
        return self.decoder.step(state, previous)


def padded_streams(lengths, shapes=SHAPES):
    streams = random_streams(videos=len(lengths), frames=3, shapes=shapes)
    for stream in streams.values():
        for video, length in enumerate(lengths):
            stream.mask[video, length:] = False
    streams["regions"].mask[..., min(lengths) :] = False
    return streams


def tensors(encoded):
    parts = [*encoded.memories.values(), encoded.frames, *filter(None, [encoded.tracks])]
    return [encoded.pooled, encoded.moving_regions, *map(vars, parts)]


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)


@every_tracer
@pytest.mark.parametrize("variant", ENCODER_VARIANTS.values(), ids=ENCODER_VARIANTS)
@torch.no_grad()
def test_an_encoder_traces_and_serves_other_padding(variant, trace):
    encoder, shapes = tiny_model(**variant).encoder, variant.get("shapes", SHAPES)
    unpadded = random_streams(videos=2, frames=3, shapes=shapes)
    graph = trace(torch.nn.Sequential(encoder), unpadded)  # an exported module reserves the name `graph`
    for streams in (unpadded, padded_streams([1, 3], shapes), padded_streams([3, 2], shapes)):
        assert_close(tensors(graph(streams)), tensors(encoder(streams)))


@every_tracer
@torch.no_grad()
def test_unpaired_streams_trace_and_serve_other_lengths(trace):
    def batch(*motions):
        videos = [video_of(random_streams(frames=5)) for _ in motions]
        for video, frames in zip(videos, motions, strict=True):
            video["motion"] = video["motion"].resampled(frames)
        return stack_videos(videos)

    encoder = tiny_model({"type": "transformer"}).encoder
    graph, streams = trace(torch.nn.Sequential(encoder), batch(3, 2)), batch(1, 3)
    assert_close(tensors(graph(streams)), tensors(encoder(streams)))


@every_tracer
@pytest.mark.parametrize("position", [0, 2])
@pytest.mark.parametrize("name", OWN_DECODERS)
@torch.no_grad()
def test_a_step_traces_and_serves_other_padding(name, position, trace):
    model = tiny_model(decoder={"type": name})
    decoder, ids = model.decoder, model.decoder.special_ids

    def state_of(streams):
        state = decoder.start(model.encoder(streams), hypotheses=2)
        for _ in range(position):
            state = decoder.step(state, torch.randint(4, 11, (2, 2))).state
        return state

    words = torch.tensor([[4, 5], [6, 7]])
    graph = trace(Stepper(decoder), state_of(random_streams(videos=2, frames=3)), words)
    for previous in (words, torch.tensor([[8, ids.end], [ids.pad, 9]])):
        state, going = state_of(padded_streams([1, 3])), previous > ids.unknown
        steps = graph(state, previous), decoder.step(state, previous)
        assert_close(*([it.logits[going], *(each[going] for each in it.attention.values())] for it in steps))
        assert_close(*(decoder.step(it.state, words).logits[going] for it in steps))


@torch.no_grad()
def test_one_transformer_step_serves_later_positions():
    model, words = tiny_model({"type": "mean_pool"}, {"type": "transformer"}), torch.tensor([[4, 5], [6, 7]])
    states = [model.decoder.start(model.encoder(random_streams(videos=2)), hypotheses=2)]
    for _ in range(6):
        states.append(model.decoder.step(states[-1], words).state)
    examples = torch.export.AdditionalInputs()
    for position in (2, 3):
        examples.add((states[position], words))
    graph = torch.export.export(Stepper(model.decoder), (states[2], words), dynamic_shapes=examples).module()
    assert_close(graph(states[6], words).logits, model.decoder.step(states[6], words).logits)


def test_the_manuals_example(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/models.md").read_text(encoding="utf-8")
    model, streams = tiny_model({"type": "baseline"}), random_streams()
    names = {"model": model, "streams": streams}
    monkeypatch.chdir(tmp_path)
    exec(manual.split("```python")[1].split("```")[0], names)
    encoded = model.encoder(streams)
    assert_close(tensors(torch.export.load("encoder.pt2").module()(streams)), tensors(encoded))
    assert_close(
        names["logits"], model.decoder.step(model.decoder.start(encoded, 1), names["previous"]).logits
    )
