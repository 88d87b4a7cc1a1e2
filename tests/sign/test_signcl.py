import math
import subprocess
import sys

import pytest
import torch
from torch.nn.functional import softplus

from lfan import signcl_loss

EVERY_NEGATIVE = 1000


def mean(values):
    return sum(values) / len(values) if values else 0


def paper_terms(clip, words):
    frames = len(clip)
    margin = max(10, 2.3 * frames / words)
    for i in range(frames):
        distances = {j: (clip[i] - clip[j]).norm() for j in range(frames) if j != i}
        pull = [distance for j, distance in distances.items() if abs(i - j) == 1]
        push = [(64 - distance).clamp(min=0) for j, distance in distances.items() if abs(i - j) > 2 * margin]
        yield mean(pull) + mean(push)


def scaled_terms(clip, words):
    frames = len(clip)
    spread = (clip[:, None] - clip).square().sum(dim=-1).mean().sqrt()
    for i in range(frames):
        distances = {j: (clip[i] - clip[j]).norm() / spread for j in range(frames) if j != i}
        pull = [distance for j, distance in distances.items() if abs(i - j) == 1]
        push = [
            (1 - distance).clamp(min=0) for j, distance in distances.items() if abs(i - j) > frames / words
        ]
        yield mean(pull) + mean(push)


def official_terms(clip, words):
    frames = len(clip)
    gap = max(1, min(2 * max(10, math.floor(2.3 * (frames // words + 1))), math.trunc((frames - 30) / 2)))
    for i in range(1, frames - 2):
        pull = [softplus((clip[i] - clip[j]).abs().sum() - 32) for j in (i - 1, i + 1)]
        push = [
            softplus(32 - (clip[i] - clip[j]).abs().sum()) for j in range(2, frames - 2) if abs(i - j) > gap
        ]
        yield mean(pull) + mean(push)


def batch(lengths, scale=1.0):
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    features = (scale * torch.randn(*mask.shape, 8)).masked_fill(~mask[..., None], torch.nan)
    return features.requires_grad_(), mask


@pytest.mark.parametrize(
    ("variant", "terms", "scale"),
    [("paper", paper_terms, 16), ("scaled", scaled_terms, 0.1), ("official", official_terms, 3.5)],
)
def test_the_loss_and_its_gradient_equal_the_literal_form(variant, terms, scale):
    lengths, words = [83, 45, 26, 7, 2], [11, 20, 9, 2, 1]
    features, mask = batch(lengths, scale)  # at this scale, distances fall on both sides of the threshold
    found = signcl_loss(features, mask, torch.tensor(words), variant=variant, negatives=EVERY_NEGATIVE)
    clips = zip(features, lengths, words, strict=True)
    expected = mean([term for clip, length, count in clips for term in terms(clip[:length], count)])
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(torch.autograd.grad(found, features), torch.autograd.grad(expected, features))


@pytest.mark.parametrize("variant", ["scaled", "paper", "official"])
def test_sampled_negatives_average_to_all_of_them(variant):
    features, mask = batch([60, 50])
    words = torch.tensor([20, 20])
    samples = torch.stack([signcl_loss(features, mask, words, variant=variant) for _ in range(200)])
    everything = signcl_loss(features, mask, words, variant=variant, negatives=EVERY_NEGATIVE)
    assert 0 < (samples.mean() - everything).abs() < 4 * samples.std() / 200**0.5


@pytest.mark.parametrize("variant", ["scaled", "paper", "official"])
@pytest.mark.parametrize("frames", [1, 2, 3, 4, 5, 16, 29])
def test_short_and_motionless_clips_stay_finite(variant, frames, device):
    features = torch.ones(2, frames, 8, device=device, requires_grad=True)
    mask = torch.ones(2, frames, dtype=torch.bool, device=device)
    loss = signcl_loss(features, mask, torch.tensor([0, 3], device=device), variant=variant)
    loss.backward()
    assert loss.isfinite()
    assert features.grad.isfinite().all()


def test_the_gap_and_the_threshold_can_be_set():
    line = torch.arange(4.0).view(1, 4, 1)
    loss = signcl_loss(line, torch.ones(1, 4, dtype=torch.bool), torch.tensor([1]), gap=2, threshold=5)
    assert loss == 1 + 2 * (5 - 3) / 4  # every neighbour is 1 away; only the two ends are far enough apart


def test_the_loss_imports_nothing_else_of_the_toolkit():
    code = (
        "import sys; from lfan import signcl_loss; print(*sorted(m for m in sys.modules if m[:5] == 'lfan.'))"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert modules == [
        "lfan.runtime",
        "lfan.runtime.errors",
        "lfan.runtime.startup",
        "lfan.training",
        "lfan.training.objectives",
        "lfan.training.objectives.signcl_loss",
    ]
