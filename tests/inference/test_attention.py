import numpy as np
import pytest
import torch

from lfan.decoding.search import SearchConfig
from lfan.inference.attention import trace
from lfan.reports.view import clip_view
from tests.builders import END, START, build_network, random_streams, tiny_model, tiny_model_config, video_of

FRAMES = 3  # as many as the tiny LFAN has latent nodes


@pytest.mark.parametrize("decoder", ["recurrent", "transformer"])
def test_the_weights_are_those_that_the_beam_had_when_it_wrote_the_caption(decoder, monkeypatch):
    model = tiny_model({"latent": False}, {"type": decoder})
    model.decoder.seed_prior(torch.zeros(len(model.vocabulary)).index_fill(0, torch.tensor(END), -9))
    video = video_of(random_streams(1))
    step, reorder = model.decoder.step, model.decoder.reorder
    prefixes, seen, moves = [()] * 4, {}, []

    def spied_step(state, previous):
        prefixes[:] = [(*prefix, token) for prefix, token in zip(prefixes, previous[0].tolist(), strict=True)]
        result = step(state, previous)
        for row, prefix in enumerate(prefixes):
            seen[prefix] = {name: weights[0, row] for name, weights in result.attention.items()}
        return result

    def spied_reorder(state, parents):
        moves.append(parents[0].tolist())
        prefixes[:] = [prefixes[parent] for parent in moves[-1]]
        return reorder(state, parents)

    with monkeypatch.context() as spying:
        spying.setattr(model.decoder, "step", spied_step)
        spying.setattr(model.decoder, "reorder", spied_reorder)
        (ranked,) = model.rank([video], SearchConfig(beam=4, max_tokens=5))
    assert any(move != [0, 1, 2, 3] for move in moves[1:])
    for candidate in ranked:
        attention = trace(model, video, candidate.tokens)
        for at in range(len(candidate.tokens)):
            during = seen[(START, *candidate.tokens[:at])]
            torch.testing.assert_close(attention.on_tracks[at], during["tracks"])
            torch.testing.assert_close(attention.on_frames["motion"][at], during["memory.motion"])


@pytest.mark.parametrize(
    ("encoder", "on_frames", "on_others"),
    [
        ({"type": "lfan"}, ["appearance", "motion", "tracks"], ["appearance", "motion"]),
        ({"type": "lfan", "alignment": False, "skips": False}, [], ["appearance", "motion"]),
        ({"type": "baseline"}, ["appearance", "motion", "regions"], []),
        ({"type": "st2"}, ["video"], []),
        ({"type": "transformer"}, ["video"], []),
        ({"type": "temporal_conv"}, [], ["video"]),
        ({"type": "mean_pool"}, [], ["video"]),
    ],
)
def test_only_frames_are_shown_as_frames(encoder, on_frames, on_others):
    attention = trace(tiny_model(encoder), video_of(random_streams(1, FRAMES)), [5, 6])
    assert (list(attention.on_frames), list(attention.on_others)) == (on_frames, on_others)
    assert all(weights.shape == (2, FRAMES) for weights in attention.on_frames.values())
    assert (attention.moving_regions is not None) == (encoder["type"] == "lfan")


@pytest.mark.parametrize("decoder", ["recurrent", "transformer"])
def test_the_default_lfans_weight_on_a_frame_is_shown_under_it(decoder, monkeypatch):
    model, video = tiny_model(decoder={"type": decoder}), video_of(random_streams(1, frames=5))
    start = model.decoder.start

    def without_a_frame(encoded, hypotheses):
        encoded.memories["motion"].mask[0, FRAMES + 1] = False  # the second, after the latent nodes
        return start(encoded, hypotheses)

    monkeypatch.setattr(model.decoder, "start", without_a_frame)
    attention = trace(model, video, [5, 6])
    assert attention.on_others["motion"].shape == (2, FRAMES)
    assert (attention.on_frames["motion"] == 0).tolist() == [[False, True, False, False, False]] * 2


def test_untrained_moving_regions_lie_on_their_grid():
    regions = trace(tiny_model(jolt=0), video_of(random_streams(1)), [5]).moving_regions
    steps = torch.tensor([1, 3, 5]) / 6
    centres = (regions[..., :2] + regions[..., 2:]) / 2
    torch.testing.assert_close(centres, torch.cartesian_prod(steps, steps).expand(5, -1, -1))


@pytest.mark.parametrize(
    ("changes", "note", "on_frames"),
    [
        ({"retrieval": {"stream": "motion", "neighbours": 2}}, None, ["video"]),
        ({"retrieval": {"stream": "motion", "neighbours": 2, "bridge": "mix"}}, "into one vector", []),
        ({"retrieval": {"stream": "motion", "neighbours": 2}, "decoder": None}, "no decoder", []),
    ],
)
def test_retrieval_is_not_passed_off_as_looking(changes, note, on_frames):
    model = build_network(tiny_model_config({"type": "transformer"}) | changes, entries="abc")
    view = clip_view(model, video_of(random_streams(1, frames=2)), [5, 6], None, video_id="b")
    assert list(view["onFrames"]) == on_frames
    assert note in view["notes"][0] if note else list(view["onOthers"]) == ["retrieved"]
    assert sorted(view["entryNames"]["retrieved"]) == ["a", "c"]


def test_a_long_clips_frames_are_grouped_without_losing_weight():
    view = clip_view(tiny_model({"type": "st2"}), video_of(random_streams(1, frames=50)), [5, 6], None)
    assert [frame["label"] for frame in view["frames"]] == [f"frame {at}" for at in [*range(2, 47, 4), 49]]
    assert np.sum(view["onFrames"]["video"], axis=1) == pytest.approx([1, 1], abs=0.01)
