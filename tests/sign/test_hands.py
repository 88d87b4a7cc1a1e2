import pytest
import torch

from lfan.models.layers.inputs import InputConfig, InputTransform
from lfan.runtime.errors import LfanError
from lfan.structures import Stream, StreamShape


def described(points, training=False, jitter=0.0):
    """`points` [B, T, 2, 21, 3], and a result of that shape."""
    transform = InputTransform(InputConfig(hands={"jitter": jitter}), {"hands": StreamShape(126, "frames")})
    stream = Stream(points.flatten(2), torch.ones(points.shape[:2], dtype=torch.bool))
    return transform.train(training)({"hands": stream})["hands"].values.view_as(points)


def test_a_hands_shape_does_not_depend_on_its_place_or_size():
    points = torch.rand(2, 3, 2, 21, 3)
    near, far = described(points), described(points / 3 + 0.2)
    torch.testing.assert_close(near[..., 1:, :], far[..., 1:, :])
    assert not torch.allclose(near[..., 0, :], far[..., 0, :])


def test_the_order_in_which_the_hands_are_listed_changes_nothing():
    points = torch.rand(2, 3, 2, 21, 3)
    points[0, :, 0] = -1
    assert torch.equal(described(points), described(points.flip(2)))


def test_jitter_is_for_training_and_one_for_a_video_and_a_missing_hand_stays_zero():
    points = torch.rand(1, 1, 2, 21, 3).repeat(2, 3, 1, 1, 1)
    points[:, :, 1] = -1
    assert torch.equal(described(points, jitter=0.2), described(points))
    jittered = described(points, training=True, jitter=0.2)
    torch.testing.assert_close(jittered[:, 0], jittered[:, 2])
    assert not torch.allclose(jittered[0], jittered[1])
    assert not jittered[:, :, 1].any()


def test_another_kind_of_stream_is_refused():
    with pytest.raises(LfanError, match="must hold 126 values"):
        InputTransform(InputConfig(hands={}), {"hands": StreamShape(512, "frames")})
