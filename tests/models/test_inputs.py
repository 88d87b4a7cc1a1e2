import torch

from lfan.models.layers.inputs import InputConfig, InputTransform
from lfan.structures import Stream
from tests.builders import SHAPES, map_streams, random_streams


def test_scaling_centres_the_real_rows_and_keeps_their_proportions():
    streams = random_streams(videos=4)
    for name, stream in streams.items():
        stream.mask[:, -1] = False
        spread = torch.arange(1.0, SHAPES[name].width + 1)
        values = (5 + stream.values * spread).masked_fill(~stream.mask[..., None], torch.nan)
        streams[name] = Stream(values, stream.mask, stream.boxes)
    transform = InputTransform(InputConfig(normalize="scale"), SHAPES)
    transform.fit(map_streams(streams, lambda tensor, row=row: tensor[row : row + 1]) for row in range(4))

    for name, stream in transform(streams).items():
        before = streams[name].values[stream.mask]
        centred = before - before.mean(dim=0)
        torch.testing.assert_close(stream.values[stream.mask], centred / centred.square().mean().sqrt())


def test_whitening_gives_every_direction_unit_variance():
    streams = random_streams(videos=200, shapes={"motion": SHAPES["motion"]})
    mixed = Stream(3 + streams["motion"].values @ torch.ones(5, 5).triu(), streams["motion"].mask)
    transform = InputTransform(InputConfig(normalize="whiten"), {"motion": SHAPES["motion"]})
    transform.fit([{"motion": mixed}])
    rows = transform({"motion": mixed})["motion"].values.flatten(0, 1)
    torch.testing.assert_close(rows.T @ rows / len(rows), torch.eye(5), atol=1e-4, rtol=0)


def test_noise_is_one_offset_for_each_video_and_only_in_training():
    streams, transform = random_streams(videos=500), InputTransform(InputConfig(noise=0.5), SHAPES)
    offsets = transform(streams)["regions"].values - streams["regions"].values
    torch.testing.assert_close(offsets, offsets[:, :1, :1].expand_as(offsets))
    assert 0.47 < offsets.std() < 0.53
    assert torch.equal(transform.eval()(streams)["regions"].values, streams["regions"].values)


def test_stream_dropout_zeroes_at_most_one_stream_of_a_video_and_only_in_training():
    streams, transform = random_streams(videos=3000), InputTransform(InputConfig(stream_dropout=0.3), SHAPES)
    after = transform(streams)
    zeroed = torch.stack([~after[name].values.flatten(1).any(dim=1) for name in SHAPES])
    assert zeroed.sum(dim=0).max() == 1
    torch.testing.assert_close(zeroed.float().mean(dim=1), torch.full((3,), 0.1), atol=0.02, rtol=0)
    for name, gone in zip(SHAPES, zeroed, strict=True):
        assert torch.equal(after[name].values[~gone], streams[name].values[~gone])
        assert torch.equal(transform.eval()(streams)[name].values, streams[name].values)
