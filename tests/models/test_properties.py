"""The contract of every encoder with every decoder, and of each setting of their switches."""

import re

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from lfan.data.batches import stack_videos, to_device
from lfan.decoding.search import SearchConfig, beam_search
from lfan.models.decoders.transformer import TransformerDecoder
from lfan.runtime.errors import LfanError
from lfan.structures import Features, Stream, StreamShape
from tests.builders import (
    OWN_ENCODERS,
    SHAPES,
    START,
    map_streams,
    random_streams,
    random_targets,
    tiny_model,
    video_of,
)

PAIRING = ["lfan", "baseline", "gcn", "gat"]
BASELINE = {"graph": None} | dict.fromkeys(["fusion", "bilstm", "positions", "latent", "alignment"], False)
LITERAL = {"skips": False, "position_gain": None, "latent_edges": "gelu", "latent_residual": False}
LITERAL |= {"latent_centring": False, "track_motion": False}
DECODER_KINDS = {
    "lstm": {"language_cell": "lstm"},
    "gru": {"attention_cell": "gru"},
    "lstm + gru": {},
    "transformer": {"type": "transformer"},
}
ST2_SWITCHES = [
    {"mixer": "dbm"},
    {"mixer": None},
    {"th_st": False},
    {"join": "concatenate"},
    {"head_bias": False},
]
VARIANTS = {
    **{
        f"{encoder} to {name}": {"encoder": {"type": encoder}, "decoder": decoder}
        for encoder in OWN_ENCODERS
        for name, decoder in DECODER_KINDS.items()
    },
    "message passing": {"encoder": {"graph": {"width": 8, "dense": False}}},
    "lfan with gat": {"encoder": {"graph": "gat"}},
    "literal": {"encoder": LITERAL},
    "region memory": {"encoder": {"region_memory": True}},
    **{f"literal {key}": {"encoder": {key: value}} for key, value in LITERAL.items()},
    **{f"no {stage}": {"encoder": {stage: off}} for stage, off in BASELINE.items()},
    "regions alone": {"shapes": {"regions": SHAPES["regions"]}},
    "motion alone": {"encoder": BASELINE, "shapes": {"motion": SHAPES["motion"]}},
    **{f"st2 {switch}": {"encoder": {"type": "st2"} | switch} for switch in ST2_SWITCHES},
    "tied embedding": {"decoder": {"type": "transformer", "tie_embedding": True, "embedding_width": 5}},
    "short bias table": {
        "encoder": {"type": "baseline"},
        "decoder": {"type": "transformer", "biased_keys": 3},
    },
}
every_variant = pytest.mark.parametrize("variant", VARIANTS.values(), ids=VARIANTS)


def assert_close(actual, expected):
    torch.testing.assert_close(actual, expected, atol=2e-4, rtol=1e-4)


def with_junk(streams, frames, regions):
    """Append masked frames and regions, full of NaN."""

    def pad(tensor, axis, count):
        shape = [*tensor.shape[:axis], count, *tensor.shape[axis + 1 :]]
        return torch.cat([tensor, tensor.new_full(shape, tensor.is_floating_point() and torch.nan)], axis)

    padded = map_streams(streams, lambda tensor: pad(tensor, 1, frames))
    return padded | map_streams({"regions": padded["regions"]}, lambda tensor: pad(tensor, 2, regions))


@every_variant
def test_proposal_order_changes_nothing(variant):
    model, streams, targets = tiny_model(**variant), random_streams(), random_targets()
    streams["regions"].mask[:, :, -1] = False
    order = torch.rand(3, 5, 4).argsort(dim=-1)  # another order in every frame
    regions = streams["regions"]
    shuffled = Stream(
        regions.values.take_along_dim(order[..., None], 2),
        regions.mask.take_along_dim(order, 2),
        regions.boxes.take_along_dim(order[..., None], 2),
    )
    assert_close(model(streams | {"regions": shuffled}, targets), model(streams, targets))


@every_variant
@pytest.mark.parametrize("training", [False, True])
def test_padding_changes_nothing(variant, training):
    parts = {part: variant.get(part, {}) | {"dropout": 0} for part in ("encoder", "decoder")}
    model = tiny_model(**variant | parts).train(training)  # in training, BatchNorm must skip it too
    streams, targets = random_streams(), random_targets()
    logits = model(with_junk(streams, frames=3, regions=2), F.pad(targets, (0, 2, 0, 1)))
    assert_close(logits, model(streams, targets))
    logits.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@every_variant
def test_a_short_clip_is_the_same_alone_and_beside_longer_ones(variant):
    model, streams, targets = tiny_model(**variant), random_streams(), random_targets()
    for stream in streams.values():
        stream.mask[0, 2:] = False
    alone = model(map_streams(streams, lambda tensor: tensor[:1, :2]), targets[:1])
    assert_close(model(streams, targets)[: len(alone)], alone)


@every_variant
def test_frames_and_clips_without_regions_stay_finite(variant):
    model, streams = tiny_model(**variant).train(), random_streams()
    streams["regions"].mask[0] = False
    streams["regions"].mask[1, [0, 3]] = False
    streams["regions"].boxes[2] = 0.5  # boxes of no area
    model(streams, random_targets()).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@every_variant
def test_stepwise_decoding_equals_the_teacher_forced_pass(variant, device):
    model, targets = tiny_model(**variant).to(device), random_targets().to(device)
    streams = to_device(random_streams(), device)
    state = model.decoder.start(model.encode(streams), hypotheses=2)
    previous, stepwise = torch.full((3, 2), START, device=device), []
    for position in range(targets.shape[-1]):
        logits, state, attention = model.decoder.step(state, previous)
        # A Transformer spreads one unit of attention over all sources; a recurrent decoder, one over each.
        total = torch.cat(list(attention.values()), dim=-1).sum(dim=-1).cpu()
        units = 1 if isinstance(model.decoder, TransformerDecoder) else len(attention)
        assert_close(total, torch.full((3, 2), float(units)))
        stepwise.append(logits)
        previous = targets[..., position]
    assert_close(torch.stack(stepwise, dim=2).flatten(0, 2), model(streams, targets))


@every_variant
def test_every_parameter_gets_a_gradient(variant, device):
    """Up to three weights that start at zero lie after DyReg's locator, so it waits for the fourth step."""
    model = tiny_model(**variant, jolt=0).to(device).train()
    streams, targets = to_device(random_streams(), device), random_targets().to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(4):
        optimizer.zero_grad()
        F.cross_entropy(model(streams, targets), targets.flatten()).backward()
        optimizer.step()
    idle = [name for name, p in model.named_parameters() if p.grad is None or p.grad.abs().max() < 1e-9]
    if variant.get("encoder", {}).get("type") == "mean_pool":  # attention to one entry has nothing to choose
        idle = [
            name
            for name in idle
            if not re.search(r"(memory_attention\.0|cross_attention)\.(query|key)|key_biases", name)
        ]
    assert idle == []


@every_variant
def test_no_tensor_is_made_on_the_default_device(variant):
    """Such a tensor would break on a GPU, and this finds it without one."""
    model, streams, targets = tiny_model(**variant), random_streams(), random_targets()
    expected = model(streams, targets), beam_search(model.decoder, model.encode(streams), SearchConfig())
    with torch.device("meta"):
        found = model(streams, targets), beam_search(model.decoder, model.encode(streams), SearchConfig())
    assert_close(found, expected)


def test_every_stream_and_the_boxes_affect_the_output():
    model, streams, others, targets = tiny_model(), random_streams(), random_streams(), random_targets()
    moved = Stream(streams["regions"].values, streams["regions"].mask, others["regions"].boxes)
    for name, stream in [*others.items(), ("regions", moved)]:
        assert not torch.allclose(
            model(streams | {name: stream}, targets), model(streams, targets), atol=1e-3
        )


def test_max_regions_reads_only_the_best():
    streams, targets = random_streams(), random_targets()
    limited = tiny_model({"max_regions": 2})(streams, targets)
    streams["regions"].mask[:, :, 2:] = False
    assert_close(limited, tiny_model()(streams, targets))


def test_one_frame_of_one_video_trains():
    assert tiny_model().train()(random_streams(videos=1, frames=1), random_targets(videos=1)).isfinite().all()


@pytest.mark.parametrize("longer", ["motion", "regions"])
@pytest.mark.parametrize("encoder", OWN_ENCODERS)
def test_a_stream_that_is_longer_than_the_others_is_refused(encoder, longer):
    streams = random_streams(frames=5) | {longer: random_streams(frames=7)[longer]}
    with pytest.raises(LfanError, match=f"differ in their frames.*'{longer}': 7"):
        tiny_model({"type": encoder}).encoder(streams)


@pytest.mark.parametrize("longer", ["motion", "regions"])
@pytest.mark.parametrize("encoder", PAIRING)
def test_a_longer_stream_is_refused_where_a_batchs_padding_would_hide_it(encoder, longer):
    short, long = video_of(random_streams(frames=5)), video_of(random_streams(frames=7))
    streams = to_device(stack_videos([long, short | {longer: long[longer]}]), torch.device("cpu"))
    with pytest.raises(LfanError, match=rf"'appearance': \[7, 5\].*'{longer}': \[7, 7\]"):
        tiny_model({"type": encoder}).encode(streams)


@pytest.mark.parametrize("encoder", [name for name in OWN_ENCODERS if name not in PAIRING])
def test_a_shorter_streams_rows_stand_beside_the_frames_that_are_nearest_in_time(encoder):
    model = tiny_model({"type": encoder})
    given, repeated = [], []
    for counts in [(2, 6, 3), (7, 3, 5), (4, 4, 4)]:
        video = {
            name: video_of(random_streams(frames=count))[name]
            for name, count in zip(SHAPES, counts, strict=True)
        }
        video["regions"].mask[-1] = False
        times = (np.arange(max(counts)) + 0.5) / max(counts)
        rows = {name: (times * len(each.values) + 1e-9).astype(int) for name, each in video.items()}
        given.append(video)
        repeated.append(
            {
                name: Features(*(array[rows[name]] for array in each.arrays().values()))
                for name, each in video.items()
            }
        )
    targets = random_targets()
    assert_close(model(stack_videos(given), targets), model(stack_videos(repeated), targets))


@pytest.mark.parametrize("encoder", OWN_ENCODERS)
def test_tokens_are_read_as_their_mean_in_each_frame(encoder):
    shapes = SHAPES | {"motion": StreamShape(5, "tokens")}
    videos = [video_of(random_streams(frames=frames, shapes=shapes)) for frames in (3, 5, 2)]
    means = [video | {"motion": Features(video["motion"].values.mean(axis=1))} for video in videos]
    streams, targets = stack_videos(videos), random_targets()
    assert [stream.kind for stream in streams.values()] == ["frames", "tokens", "regions"]
    assert_close(
        tiny_model({"type": encoder}, shapes=shapes)(streams, targets),
        tiny_model({"type": encoder})(stack_videos(means), targets),
    )


def test_stages_that_need_regions_say_so():
    with pytest.raises(LfanError, match=r"model\.encoder\.graph=null"):
        tiny_model(shapes={"motion": SHAPES["motion"]})
