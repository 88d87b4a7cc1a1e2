"""Choosing a device. Where the hardware is missing, torch's reports of it are stand-ins."""

import pytest
import torch

from lfan.runtime import devices
from lfan.runtime.devices import has_bfloat16, mixed_precision, pick_device
from lfan.runtime.errors import LfanError


@pytest.fixture
def apple(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)


@pytest.fixture
def gpu(monkeypatch):
    """A mocked GPU. Its kernels raise the errors that are put in the list."""
    faults, ones = [], torch.ones

    def kernel(*size, device=None):
        for fault in faults:
            raise fault
        return ones(*size)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch, "ones", kernel)
    monkeypatch.setattr(devices, "_gpu_works", devices._gpu_works.__wrapped__)  # without its cache
    return faults


def test_a_gpu_is_taken_only_if_torch_can_compute_on_it(gpu, caplog):
    assert pick_device("auto") == torch.device("cuda")
    gpu.append(RuntimeError("CUDA error: no kernel image is available for execution on the device\nMore"))
    assert pick_device("auto") == torch.device("cpu")
    assert "no kernel image" in caplog.text
    with pytest.raises(LfanError, match=r"cannot compute on cuda .*no kernel image"):
        pick_device("cuda")


def test_a_numbered_gpu_is_made_current(gpu, monkeypatch):
    made_current = []
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", made_current.append)
    assert [pick_device(name).index for name in ("cuda", "cuda:1", "cpu")] == [None, 1, None]
    assert made_current == ["cuda:1"]


@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_new_cuda_tensors_go_to_the_chosen_gpu():
    with torch.cuda.device(0):
        assert pick_device("cuda:1") == torch.zeros(1, device="cuda").device


def test_mps_is_taken_only_when_it_is_named(apple):
    assert pick_device("mps") == torch.device("mps")
    assert pick_device("auto") == torch.device("cpu")


def test_mps_is_refused_where_it_is_missing(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(LfanError, match="no device 'mps'"):
        pick_device("mps")


def test_mps_is_refused_under_torchrun(apple, monkeypatch):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(LfanError, match="without torchrun"):
        pick_device("mps")


@pytest.mark.parametrize("macos", [13, 14])
def test_mps_has_bfloat16_from_macos_14(macos, monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_macos_or_newer", lambda major, _: macos >= major)
    assert has_bfloat16(torch.device("mps")) == (macos == 14)
    with mixed_precision(True, torch.device("mps")):
        assert torch.is_autocast_enabled("mps") == (macos == 14)
