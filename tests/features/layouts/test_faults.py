import zipfile

import h5py
import numpy as np
import pytest

from lfan.features.store.layouts import arrays
from lfan.features.store.per_video import PerVideoReader
from lfan.runtime.errors import LfanError
from tests.features.layouts.projects import write_hdf5, write_pickle

FRAMES = np.ones((3, 4), np.float32)
REGIONS = np.ones((1, 3, 2, 4), np.float32)


def read_all(path, stream="frames", **options):
    reader = PerVideoReader({stream: path}, ["a"], **options)
    return {video_id: reader.read(video_id)[stream].values for video_id in reader.fingerprints()}


@pytest.mark.parametrize(("frames", "chosen"), [(2, [1, 4]), (3, [1, 3, 5]), (12, sorted([*range(6)] * 2))])
def test_frames_are_the_middles_of_equal_segments(tmp_path, frames, chosen):
    path = write_hdf5(tmp_path / "a.h5", {"a": np.arange(6)[:, None]})
    assert read_all(path, frames=frames)["a"][:, 0].tolist() == chosen


@pytest.mark.parametrize("dtype", ["f2", "f8", ">f4", "u1"])
def test_any_kind_of_number_is_read(tmp_path, dtype):
    values = read_all(write_hdf5(tmp_path / "a.h5", {"a": FRAMES.astype(dtype)}))["a"]
    np.testing.assert_array_equal(values, FRAMES, strict=True)


def test_streams_of_two_lengths_need_a_number_of_frames(tmp_path):
    files = {name: write_hdf5(tmp_path / name, {"a": FRAMES[:size]}) for name, size in (("x", 2), ("y", 3))}
    with pytest.raises(LfanError, match=r"'a' differ.*data\.feature_frames"):
        PerVideoReader(files).fingerprints()


@pytest.mark.parametrize(
    ("datasets", "message"),
    [
        ({"max_len": 60}, "no dataset of shape"),
        ({"a": FRAMES, "b": FRAMES[:, :2]}, "'a' is 4 wide and 'b' is 2 wide"),
        ({"a": FRAMES * np.nan}, "'a' are not finite"),
        ({"a": np.full((1, 1), 1e300)}, "'a' are not finite"),
        ({"a/feats": REGIONS}, r"shape \[objects, width\]"),
        ({"feats": FRAMES[None]}, "4 wide, not RMN's 2560"),
        ({"vfeats": REGIONS}, r"needs `sfeats` of shape \[1, 3, 2, 5\]"),
        ({"vfeats": REGIONS, "sfeats": 224 * REGIONS}, "not fractions of the frame"),
    ],
)
def test_an_unsound_hdf5_file_is_named_with_the_cause(tmp_path, datasets, message):
    with pytest.raises(LfanError, match=rf"a\.h5.*{message}"):
        read_all(write_hdf5(tmp_path / "a.h5", datasets), "appearance")


def test_a_video_in_two_files_is_refused(tmp_path):
    for name in ("a_train.h5", "a_all.h5"):
        write_hdf5(tmp_path / name, {"a": FRAMES})
    with pytest.raises(LfanError, match=r"'a' is in both .*a_all\.h5 and .*a_train\.h5"):
        read_all(tmp_path / "a_*.h5")


def test_a_download_that_was_cut_short_is_named(tmp_path):
    path = write_hdf5(tmp_path / "a.h5", {"a": FRAMES})
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(LfanError, match=r"a\.h5 cannot be read as HDF5.*truncated"):
        read_all(path)


@pytest.mark.parametrize("way", ["external link", "soft link", "external storage", "virtual dataset"])
@pytest.mark.parametrize(
    ("name", "array"), [("a", FRAMES), ("a/feats", FRAMES), ("feats", FRAMES[None]), ("sfeats", REGIONS)]
)
def test_an_hdf5_file_reaches_no_other_file(tmp_path, way, name, array):
    private = write_hdf5(tmp_path / "private.h5", {"x": array})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        if name == "sfeats":
            file["vfeats"] = REGIONS
        if way == "external link":
            file[name] = h5py.ExternalLink(private, "x")
        elif way == "soft link":
            file["z/hidden"] = h5py.ExternalLink(private, "x")
            file[name] = h5py.SoftLink("/z/hidden")
        elif way == "external storage":
            file.create_dataset(name, array.shape, "u1", external=private)
        else:
            layout = h5py.VirtualLayout(array.shape, array.dtype)
            layout[:] = h5py.VirtualSource(private, "x", array.shape)
            file.create_virtual_dataset(name, layout)
    with pytest.raises(LfanError, match="link to values kept elsewhere"):
        read_all(tmp_path / "a.h5")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("a", (2**40, 8)),
        ("a", (2**20,)),
        ("a/feats", (2**40, 8)),
        ("feats", (1, 2**40, 8)),
        ("feats", (2**40, 1, 8)),
        ("feats", (2**19, 1, 2**16)),
    ],
)
def test_a_shape_past_the_limits_is_refused_unread(tmp_path, name, shape):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset(name, shape, "f4", chunks=True)
    with pytest.raises(LfanError, match=r"a\.h5.*the limit of"):
        read_all(tmp_path / "a.h5")


def test_array_files_run_no_code_and_unpack_within_a_limit(tmp_path, monkeypatch):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": (1,)})
        file.write(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "features.npy")
    for name in ("a.npy", "a.npz"):
        with pytest.raises(LfanError, match="holds objects"):
            read_all(tmp_path / name)
    assert not (tmp_path / "ran").exists()

    monkeypatch.setattr(arrays, "MAX_UNPACKED_ARRAY_BYTES", 2**20)
    np.savez_compressed(tmp_path / "a.npz", np.zeros((1024, 1024)))
    with pytest.raises(LfanError, match="unpacks past the limit of 1 MiB"):
        read_all(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("content", "message"), [([FRAMES], "must map each video"), ({"a": REGIONS}, "'a' is not an array")]
)
def test_a_pickle_of_something_else_is_refused(tmp_path, content, message):
    with pytest.raises(LfanError, match=message):
        read_all(write_pickle(tmp_path / "a.pkl", content))
