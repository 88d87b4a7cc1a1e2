import pytest
import torch
from mambapy.vim import MambaConfig, VMambaBlock

from lfan.models.encoders.st2.encoder import joined_places
from lfan.models.encoders.st2.mixers import MIXERS, DbmMixer, VimMixer
from lfan.models.encoders.st2.scan import Scan
from lfan.models.layers.transformer import EncoderBlock, TransformerConfig
from lfan.runtime.errors import LfanError
from tests.builders import random_streams, random_targets, tiny_model

WIDTH = 24


def reference_block(**settings):
    block = VMambaBlock(MambaConfig(d_model=WIDTH, n_layers=1, d_state=5, **settings))
    for parameter in block.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return block


def copy_scan(scan, block, suffix=""):
    for ours, theirs in {"convolution": "conv1d", "select": "x_proj", "step": "dt_proj"}.items():
        getattr(scan, ours).load_state_dict(getattr(block, theirs + suffix).state_dict())
    scan.log_rates.data, scan.skip.data = (
        getattr(block, f"A_log{suffix}").data.T,
        getattr(block, f"D{suffix}").data,
    )


def assert_same_values_and_gradients(ours, theirs):
    states = torch.randn(2, 11, WIDTH, requires_grad=True)
    outputs = ours(states, torch.ones(2, 11, dtype=torch.bool)), theirs(states)
    torch.testing.assert_close(*outputs, atol=1e-4, rtol=1e-4)
    gradients = [torch.autograd.grad(output.square().mean(), states) for output in outputs]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def test_the_vim_mixer_equals_mambapy():
    block, mixer = reference_block(), VimMixer(WIDTH, 2 * WIDTH, state_size=5, kernel=4)
    mixer.input, mixer.output = block.in_proj, block.out_proj
    copy_scan(mixer.forwards, block)
    copy_scan(mixer.backwards, block, "_b")
    assert_same_values_and_gradients(mixer, block)


def test_the_dbm_mixer_equals_one_mambapy_scan_run_in_both_directions():
    block = reference_block(expand_factor=1, bidirectional=False)
    mixer = DbmMixer(WIDTH, WIDTH, state_size=5, kernel=4)
    copy_scan(mixer.scan, block)
    block.in_proj = block.out_proj = torch.nn.Identity()

    def both_directions(states):
        ahead, behind = mixer.input(states).chunk(2, dim=-1)
        return mixer.output(torch.cat([block(ahead), block(behind.flip(1)).flip(1)], dim=-1))

    assert_same_values_and_gradients(mixer, both_directions)


@pytest.mark.parametrize("backwards", [False, True])
def test_a_scan_is_the_same_alone_and_padded(backwards):
    scan, inputs = Scan(inner=6, state_size=3, rank=2, kernel=4), torch.randn(2, 9, 6)
    mask = torch.arange(9) < torch.tensor([[4], [9]])
    padded = scan(inputs.masked_fill(~mask[..., None], torch.nan), mask, backwards)
    torch.testing.assert_close(padded[:1, :4], scan(inputs[:1, :4], mask[:1, :4], backwards))


@pytest.mark.parametrize(("name", "count"), [("vim", 4_002_816), ("dbm", 3_654_912)])
def test_the_mixers_have_their_published_sizes(name, count):
    mixer = MIXERS[name](768, 768 * MIXERS[name].usual_expansion, state_size=16, kernel=4)
    assert sum(parameter.numel() for parameter in mixer.parameters()) == count


def test_initial_steps_and_rates_are_mambas():
    scan = Scan(inner=500, state_size=4, rank=2, kernel=4)
    steps = torch.nn.functional.softplus(scan.step.bias)
    assert 0.00099 < steps.min() < 0.0012 < 0.08 < steps.max() < 0.1001
    assert scan.log_rates[:, 0].exp().tolist() == pytest.approx([1, 2, 3, 4])


def test_joining_keeps_each_clips_tokens_ahead_of_its_padding():
    mask = torch.tensor([[True, True, False]])
    assert joined_places(mask, "interleave").tolist() == [[0, 1, 2, 3, 4, 5]]
    assert joined_places(mask, "concatenate").tolist() == [[0, 2, 1, 3, 4, 5]]


def test_the_block_equals_torchs_with_the_head_bias_as_its_mask():
    block = EncoderBlock(TransformerConfig(type="any", width=8, heads=2, dropout=0), biased_keys=7)
    torch.nn.init.normal_(block.key_bias.bias)
    reference = torch.nn.TransformerEncoderLayer(8, 2, 32, dropout=0, activation="gelu", batch_first=True)
    ours, theirs = block.attention, reference.self_attn
    theirs.in_proj_weight.data = torch.cat([ours.query.weight, ours.key.weight, ours.value.weight])
    theirs.in_proj_bias.data = torch.cat([ours.query.bias, torch.zeros(8), ours.value.bias])
    theirs.out_proj, reference.linear1, reference.linear2 = ours.output, *block.feedforward.layers[::2]
    states = torch.randn(1, 5, 8)
    expected = reference(states, src_mask=block.key_bias.bias[:, None, :5].expand(-1, 5, -1))
    torch.testing.assert_close(block(states, torch.ones(1, 5, dtype=torch.bool)), expected)


def test_a_clip_longer_than_the_position_table_is_refused():
    with pytest.raises(LfanError, match="max_frames is 4, but 5"):
        tiny_model({"type": "st2", "max_frames": 4})(random_streams(), random_targets())
