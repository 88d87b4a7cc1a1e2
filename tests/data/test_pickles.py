import argparse
import gzip
import pickle
import struct
from collections import Counter, OrderedDict, defaultdict

import numpy as np
import pytest
import torch

from lfan.io import pickles
from lfan.io.pickles import read_plain_pickle
from lfan.runtime.errors import LfanError


class Call:
    """Pickles as a call of `function`."""

    def __init__(self, function, *arguments):
        self.call = function, arguments

    def __reduce__(self):
        return self.call


@pytest.fixture
def read(tmp_path):
    def read(content, protocol=4):
        path = tmp_path / "a.pkl"
        path.write_bytes(content if isinstance(content, bytes) else pickle.dumps(content, protocol))
        return read_plain_pickle(path)

    return read


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_containers_and_arrays_come_back_as_they_were_saved(read, protocol):
    cube = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    content = {
        "plain": [None, True, -3, 2.5, "Bär 他", b"\xff", b"", (1, 2), {"a"}],
        "dicts": [OrderedDict(a=1), Counter("aab"), defaultdict(list, a=[1])],
        "arrays": [cube, cube.T, cube.transpose(1, 0, 2), cube[:, ::2], cube.astype(">f8"), cube[:0]],
        "others": [np.array(["ab", "他"]), np.array([True]), np.int64(7), np.float16(0.5), np.str_("a")],
    }
    loaded = read(content, protocol)
    np.testing.assert_equal(loaded, content)
    assert [array.shape for array in loaded["arrays"]] == [array.shape for array in content["arrays"]]


def test_tensors_come_back_as_arrays(read):
    grid = torch.arange(12).view(3, 4)
    tensors = [grid, grid[1], grid.T, torch.rand(2)]
    np.testing.assert_equal(read(tensors), [tensor.numpy() for tensor in tensors])


@pytest.mark.parametrize(
    "program",
    [
        "cos\nmkdir\n(V{}\ntR.",  # REDUCE
        "(V{}\nios\nmkdir\n.",  # INST
        "(cos\nmkdir\nV{}\no.",  # OBJ
        "cbuiltins\nopen\n(V{}\nVw\ntR.",
        "cos\nVocabulary.mkdir\n(V{}\ntR.",
    ],
)
def test_no_way_of_calling_runs_code(read, tmp_path, program):
    with pytest.raises(LfanError, match=r"a\.pkl asks for .*could run code"):
        read(program.format(tmp_path / "ran").encode())
    assert not (tmp_path / "ran").exists()


def test_code_inside_a_tensor_is_not_run(read, tmp_path):
    inner = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode()
    with pytest.raises(LfanError, match=r"a\.pkl cannot be read"):
        read(Call(torch.storage._load_from_bytes, inner))
    assert not (tmp_path / "ran").exists()


def test_a_forged_array_cannot_take_bytes_for_addresses(read):
    class Forged(Call):
        def __reduce__(self):
            return *self.call, (3, "<", None, ("a",), {"a": (np.dtype("i8"), 0)}, 8, 8, 63)

    loaded = read(Call(np._core.numeric._frombuffer, b"A" * 8, Forged(np.dtype, "i8"), (1,), "C"))
    assert (loaded.dtype.hasobject, loaded.dtype.fields, loaded.tobytes()) == (False, None, b"A" * 8)
    storage = torch.zeros(2)._typed_storage()
    with pytest.raises(LfanError, match="cannot be read"):
        read(Call(torch._utils._rebuild_tensor_v2, storage, 0, (2,), (10**6,)))


def test_a_vocabulary_is_read_without_importing_its_module(read):
    assert read(b"\x80\x02cno_such_module\nVocabulary\n)\x81}Vnwords\nK\x04sb.") == {"nwords": 4}


def nested(levels, copies):
    content = []
    for _ in range(levels):
        content = [content] * copies
    return content


def endless():
    content = []
    content.append(content)
    return content


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: argparse.Namespace(a=1), "asks for argparse.Namespace"),
        (lambda: np.array([{}, []], object), "other than numbers or text"),
        (lambda: nested(40, 1), "nested past the limit of 32"),
        (endless, "nested past the limit of 32"),
        (lambda: nested(6, 3000), "repeats its content"),
        (lambda: np.empty((2**40, 0)), "repeats its content"),
        (lambda: torch.zeros(1).expand(2**40), "repeats its content"),
        (lambda: b"\x80\x05\x96" + struct.pack("<Q", 2**50) + b".", "cannot be read"),
        (lambda: pickle.dumps(["a"] * 9)[:-4], "cannot be read"),
    ],
)
def test_anything_else_is_refused(read, make, message):
    with pytest.raises(LfanError, match=rf"a\.pkl .*{message}"):
        read(make())


def test_a_file_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    with (tmp_path / "a.pkl").open("wb") as file:
        file.truncate(pickles.MAX_PICKLE_BYTES + 1)
    with pytest.raises(LfanError, match="limit of 4096 MiB"):
        read_plain_pickle(tmp_path / "a.pkl")

    monkeypatch.setattr(pickles, "MAX_UNPACKED_BYTES", 2**20)
    (tmp_path / "labels.dev").write_bytes(gzip.compress(pickle.dumps("a" * 2**21)))
    with pytest.raises(LfanError, match="limit of 1 MiB"):
        read_plain_pickle(tmp_path / "labels.dev", gzipped=True)
