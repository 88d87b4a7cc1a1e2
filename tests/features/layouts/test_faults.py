import zipfile

import h5py
import numpy as np
import pytest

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


def test_a_virtual_dataset_that_lost_its_source_is_not_read_as_zeros(tmp_path):
    layout = h5py.VirtualLayout(FRAMES.shape, FRAMES.dtype)
    layout[:] = h5py.VirtualSource(tmp_path / "not copied.h5", "x", FRAMES.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("a", layout)
    with pytest.raises(LfanError, match="values kept elsewhere"):
        read_all(tmp_path / "a.h5")


def test_a_number_of_frames_past_the_limit_is_refused(tmp_path):
    with pytest.raises(LfanError, match=r"the limit of.*data\.feature_frames"):
        read_all(write_hdf5(tmp_path / "a.h5", {"a": FRAMES}), frames=10**9)


def test_array_files_run_no_code(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|O", "fortran_order": False, "shape": (1,)})
        file.write(f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR.".encode())
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.write(tmp_path / "a.npy", "features.npy")
    for name in ("a.npy", "a.npz"):
        with pytest.raises(LfanError, match="holds objects"):
            read_all(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_of_several_arrays_the_one_called_features_is_read(tmp_path):
    np.savez(tmp_path / "a.npz", times=np.arange(3), features=FRAMES)
    assert read_all(tmp_path / "a.npz")["a"].tolist() == FRAMES.tolist()
    np.savez(tmp_path / "a.npz", times=np.arange(3), clip=FRAMES)
    with pytest.raises(LfanError, match="Name the one to read `features`"):
        read_all(tmp_path / "a.npz")


@pytest.mark.parametrize(
    ("content", "message"), [([FRAMES], "must map each video"), ({"a": REGIONS}, "'a' is not an array")]
)
def test_a_pickle_of_something_else_is_refused(tmp_path, content, message):
    with pytest.raises(LfanError, match=message):
        read_all(write_pickle(tmp_path / "a.pkl", content))
