import json
import os
from concurrent.futures import ThreadPoolExecutor

import h5py
import numpy as np
import pytest
from PIL import Image

import lfan
from lfan.features import pipeline, reading, shard_buffer
from lfan.features.extractors.pixels import FrameDifference
from lfan.features.recipe import Recipe
from lfan.features.store.folder import Store, StoreReader
from lfan.runtime.errors import LfanError
from lfan.video.reader import Video
from tests.builders import GREY_STEP, TINY_RECIPE, numbered_frames, write_video, write_yaml


@pytest.fixture
def videos(tmp_path):
    for name, count in {"a": 12, "b": 30, "c": 6}.items():
        write_video(tmp_path / "videos" / f"{name}.mp4", numbered_frames(count))
    return tmp_path / "videos"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def extract(tmp_path, videos, store):
    recipe = write_yaml(tmp_path / "recipe.yaml", TINY_RECIPE)
    return lambda *overrides, out=store: lfan.extract(videos, recipe, out, overrides, device="cpu")


def read(store, video_id):
    return StoreReader(Store(store), Store(store).streams()).read(video_id)


def test_the_store_is_plain_hdf5_with_the_same_times_in_every_stream(extract, store):
    extract()
    for stream in TINY_RECIPE["streams"]:
        (shard,) = (store / stream).glob("*.h5")
        with h5py.File(shard) as file:
            assert list(file["ids"].asstr()) == ["a", "b", "c"]
            assert file["values"].dtype == np.float16
            assert file["spans"][1] == pytest.approx([0, 3])
            assert file["times"][slice(*file["offsets"][1:3])] == pytest.approx([0.5, 1.5, 2.5])
            assert ("boxes" in file) == ("mask" in file) == (stream == "regions")


def test_windows_are_centred_on_their_instants(extract, store):
    extract("streams.motion.seconds=1.4")
    # Frames 0 to 12 (held at the start), 8 to 22, and 18 to 29 (held at the end).
    frames_apart = read(store, "b")["motion"].values.mean(axis=1) * 255 / GREY_STEP
    assert frames_apart.round().tolist() == [12, 14, 11]


@pytest.mark.parametrize("frames", [1, 5, 15])
def test_a_short_clip_gives_finite_features_of_full_shape(extract, videos, store, frames):
    write_video(videos / "short.mp4", numbered_frames(frames))
    extract("frames=26")
    for name, features in read(store, "short").items():
        assert features.values.shape == read(store, "b")[name].values.shape
        assert len(features.values) == 26
    assert len(np.unique(read(store, "short")["appearance"].values, axis=0)) == frames


def test_a_phone_video_gives_the_regions_of_the_upright_one(extract, videos, store):
    upright = np.zeros((64, 32, 3), np.uint8)
    upright[:16, :16] = 255
    lossless = {"options": {"qp": "0"}}
    write_video(videos / "upright.mp4", [upright], **lossless)
    stored = np.ascontiguousarray(np.rot90(upright, -1))
    write_video(videos / "phone.mp4", [stored], prepare=lambda it: it.set_display_rotation(90), **lossless)
    extract()
    np.testing.assert_equal(*(read(store, name)["regions"].arrays() for name in ("phone", "upright")))


def test_a_variable_frame_rate_is_stored_at_even_times(extract, videos, store):
    write_video(videos / "uneven.mkv", numbered_frames(4), milliseconds=[0, 100, 200, 2900])
    extract()
    with h5py.File(next(store.glob("motion/*.h5"))) as file:
        assert file["times"][-3:] == pytest.approx([0.5, 1.5, 2.5])


def test_names_and_folders_of_any_kind_give_the_same_features(extract, videos, store):
    names = ["LOUD.MP4", "deep/er/with space.mp4", "视频.mp4", "100%d.mp4", "a:b.mp4"]
    for name in names:
        (videos / name).parent.mkdir(parents=True, exist_ok=True)
        (videos / name).write_bytes((videos / "a.mp4").read_bytes())
    (videos / "Thumbs.db").write_text("stray")
    assert extract().failed == {}
    for video_id in ["LOUD", "with space", "视频", "100%d", "a:b"]:
        np.testing.assert_equal(read(store, video_id)["motion"].values, read(store, "a")["motion"].values)


def test_ids_are_only_ever_data(tmp_path, videos, store):
    ids = ["../../outside", str(tmp_path / "absolute"), "视频 1", "-fZc_0"]
    recipe = Recipe.parse({"streams": {"motion": "difference"}}, "test")
    pipeline.fill_store(Store(store), recipe, dict.fromkeys(ids, videos / "a.mp4"), "cpu")
    assert list(Store(store).entries("motion")) == ids
    assert sorted(path.name for path in tmp_path.iterdir()) == ["store", "videos"]
    assert len(list(store.glob("*/*"))) == 3


def test_a_name_in_another_encoding_costs_only_its_own_video(extract, videos, store):
    latin = os.fsdecode(b"caf\xe9")
    try:
        (videos / latin).mkdir()
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    (videos / "a.mp4").rename(videos / latin / "a.mp4")
    (videos / "b.mp4").rename(videos / f"{latin}.mp4")
    assert "not UTF-8" in extract().failed[latin]
    assert sorted(extract().present) == ["a", "c"]


def test_each_video_is_decoded_once_for_all_streams(extract, monkeypatch):
    decoded, decode = [], Video._decode
    monkeypatch.setattr(
        Video, "_decode", lambda video, *rest: decoded.append(video.path.stem) or decode(video, *rest)
    )
    extract()
    assert decoded == ["a", "b", "c"]


def test_a_rerun_does_only_what_is_new_or_replaced(extract, videos, store):
    extract()
    before = read(store, "b")["motion"].values
    os.utime(videos / "a.mp4", (0, 0))  # touched, but the same
    write_video(videos / "b.mp4", numbered_frames(30)[::-1])
    write_video(videos / "d.mp4", numbered_frames(3))
    report = extract()
    assert (report.extracted, report.present) == (["b", "d"], ["a", "c"])
    assert read(store, "b")["motion"].values == pytest.approx(-before, abs=0.01)
    assert extract().extracted == []


def test_adding_a_stream_leaves_the_others_alone_and_equals_one_pass(extract, store, tmp_path):
    extract("streams.regions=null")
    shards = set(store.glob("*/*.h5"))
    extract()
    assert [shard.parent.name for shard in set(store.glob("*/*.h5")) - shards] == ["regions"]
    extract(out=tmp_path / "whole")
    for name, features in read(tmp_path / "whole", "a").items():
        assert np.array_equal(features.values, read(store, "a")[name].values)


@pytest.mark.parametrize(
    ("override", "named"),
    [("frames=4", "frames was 3 and is now 4"), ("streams.motion.size=5", "size was 6")],
)
def test_another_recipe_is_refused_by_field(extract, override, named):
    extract()
    with pytest.raises(LfanError, match=named):
        extract(override)


def test_a_bad_file_is_named_and_the_rest_go_on(cli, videos, store, tmp_path):
    (videos / "bad.mp4").write_text("junk")
    recipe = write_yaml(tmp_path / "recipe.yaml", TINY_RECIPE)
    result = cli("extract", videos, tmp_path / "absent.mp4", "--recipe", recipe, "--out", store)
    assert result.code == 1
    assert "bad.mp4" in result.err
    assert "absent.mp4" in result.err
    assert lfan.inspect(store)["videos"] == 3


def test_an_interrupt_keeps_finished_videos(extract, monkeypatch):
    def stop_at_c(path):
        if path.stem == "c":
            raise KeyboardInterrupt
        return Video(path)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(reading, "open_video", stop_at_c)
        extract()
    assert extract().extracted == ["c"]


def test_a_damaged_shard_is_named_and_only_its_videos_are_redone(extract, store, monkeypatch):
    monkeypatch.setattr(shard_buffer, "SHARD_BYTES", 1)
    extract()
    shard = sorted((store / "motion").glob("*.h5"))[1]
    shard.write_bytes(b"junk")
    with pytest.raises(LfanError, match=shard.name):
        extract()
    shard.unlink()
    report = lfan.inspect(store)
    assert report["videos"] == 2
    assert "'b'" in report["problems"][0]
    assert extract().extracted == ["b"]


def test_features_that_overflow_are_not_stored(extract, store, monkeypatch):
    forward = FrameDifference.forward
    monkeypatch.setattr(FrameDifference, "forward", lambda self, pixels: forward(self, pixels) + 1e6)
    assert "not finite" in extract().failed["a"]
    assert Store(store).streams() == []


def test_a_newer_format_is_refused(extract, store):
    extract()
    with h5py.File(next(store.glob("motion/*.h5")), "r+") as shard:
        shard.attrs["format_version"] = 3
    with pytest.raises(LfanError, match="store format 3"):
        extract()
    (store / "store.json").write_text(json.dumps({"format_version": 4}))
    with pytest.raises(LfanError, match="store format 4"):
        extract()


def test_sampling_at_a_rate_gives_varying_lengths_up_to_the_limit(extract, store):
    extract("fps=5", "frames=10")
    assert [len(read(store, video)["regions"].values) for video in "abc"] == [6, 10, 3]


def test_a_folder_of_numbered_frames_is_a_video(tmp_path, store):
    frames = tmp_path / "frames/take.1"
    frames.mkdir(parents=True)
    for number, pixels in enumerate(numbered_frames(12)):
        Image.fromarray(pixels).save(frames / f"{number}.png")
    motion = {"type": "difference", "seconds": 0.08}
    recipe = write_yaml(tmp_path / "recipe.yaml", {"fps": 25, "frames": 99, "streams": {"motion": motion}})
    assert lfan.extract(frames.parent, recipe, store).extracted == ["take.1"]
    frames_apart = read(store, "take.1")["motion"].values.mean(axis=1) * 255 / GREY_STEP
    assert frames_apart.round().tolist() == [1, *[2] * 10, 1]
    (frames / ".DS_Store").write_text("stray")
    assert lfan.extract(frames.parent, recipe, store).present == ["take.1"]
    (frames / "11.png").unlink()
    assert lfan.extract(frames.parent, recipe, store).extracted == ["take.1"]


def test_two_commands_at_once_fill_one_store_with_a_part_each(tmp_path, videos, store):
    for name in "defgh":
        write_video(videos / f"{name}.mp4", numbered_frames(4))
    recipe = write_yaml(tmp_path / "light.yaml", {"frames": 2, "streams": {"motion": "difference"}})
    with ThreadPoolExecutor(2) as threads:
        first, second = threads.map(
            lambda part: lfan.extract(videos, recipe, store, part=part), ["1/2", "2/2"]
        )
    assert first.extracted and second.extracted
    assert sorted(first.extracted + second.extracted) == list("abcdefgh")
    assert lfan.extract(videos, recipe, store).present == list("abcdefgh")
    # A video keeps its part whichever others there are.
    (videos / f"{first.extracted[0]}.mp4").unlink()
    assert lfan.extract(videos, recipe, store, part="2/2").present == second.extracted


@pytest.mark.parametrize("part", ["0/2", "3/2", "2", "a/b", "1/0"])
def test_a_part_that_cannot_be_is_refused(cli, tmp_path, videos, store, part):
    recipe = write_yaml(tmp_path / "recipe.yaml", TINY_RECIPE)
    result = cli("extract", videos, "--recipe", recipe, "--out", store, "--part", part)
    assert (result.code, store.exists()) == (1, False)
    assert "Write I/N" in result.err
