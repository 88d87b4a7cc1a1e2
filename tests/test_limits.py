"""Input past a limit is refused before it can use memory or time."""

import json
import multiprocessing
import pickle
import resource
import shutil
import struct
import sys
import zlib
from pathlib import Path

import pytest
import torch

import lfan
from lfan.config.loading import load_yaml
from lfan.io.files import MAX_TEXT_BYTES, read_json
from lfan.runtime.errors import LfanError
from lfan.sweeps.plan import plan_sweep
from lfan.video.frame_folder import open_video
from tests.builders import load_network, numbered_frames, write_video, write_yaml

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the caps need Linux")
MORE_BYTES, CPU_SECONDS = 256 * 2**20, 10


def in_own_process(check):
    def on_one_thread():
        torch.set_num_threads(1)  # a pool of threads does not survive a fork
        check()

    child = multiprocessing.get_context("fork").Process(target=on_one_thread)
    child.start()
    child.join(120)
    child.kill()
    assert child.exitcode == 0


def assert_refused(act, message):
    def capped():
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + MORE_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
        with pytest.raises(LfanError, match=message):
            act()

    in_own_process(capped)


def test_memory_does_not_grow_with_a_videos_length(tmp_path):
    frames = numbered_frames(1, 640, 480) * 600  # 260 MiB, even as they are decoded
    video = open_video(write_video(tmp_path / "a.mp4", frames, options={"preset": "ultrafast"}))

    def read():
        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        assert sum(1 for _ in video.frames_at(video.instants(200))) == 200
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 100 * 1024

    in_own_process(read)


def test_a_frame_too_large(tmp_path):
    (tmp_path / "a.y4m").write_bytes(b"YUV4MPEG2 W16000 H16000 F25:1 C420\nFRAME\n")
    assert_refused(
        lambda: lfan.inspect(shutil.move(tmp_path / "a.y4m", tmp_path / "a.mp4")), "67,108,864 pixels"
    )


def test_a_frame_too_thin(tmp_path):
    path = write_video(tmp_path / "a.mp4", numbered_frames(1, 4096, 16))
    assert_refused(lambda: open_video(path), "4096 × 16.* 32 to 1")


def test_a_picture_too_large(tmp_path):
    header = b"IHDR" + struct.pack(">II5B", 9000, 9000, 8, 2, 0, 0, 0)
    chunks = [
        struct.pack(">I", len(it) - 4) + it + struct.pack(">I", zlib.crc32(it)) for it in (header, b"IDAT")
    ]
    (tmp_path / "1.png").write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))
    assert_refused(open_video(tmp_path).info, "9000 × 9000")


@pytest.mark.parametrize(("read", "limit"), [(read_json, "512 MiB"), (load_yaml, "1 MiB")])
def test_a_file_too_large(tmp_path, read, limit):
    with (tmp_path / "large").open("wb") as file:
        file.truncate(MAX_TEXT_BYTES + 1)
    assert_refused(lambda: read(tmp_path / "large"), limit)


@pytest.mark.parametrize("read", [read_json, load_yaml])
def test_nesting_too_deep(tmp_path, read):
    (tmp_path / "deep").write_text("[" * 100_000 + "]" * 100_000)
    assert_refused(lambda: read(tmp_path / "deep"), "64 levels")


def test_a_pickle_with_a_damaged_index(tmp_path):
    (tmp_path / "a.pkl").write_bytes(b"\x80\x02}r" + struct.pack("<I", 2**28) + b".")
    assert_refused(lambda: lfan.inspect(tmp_path / "a.pkl"), "holds no captions")


@pytest.mark.parametrize("side", ["predictions", "references"])
@pytest.mark.parametrize("name", ["a.json", "a.jsonl", "a.csv", "a.txt", "a.pkl"])
def test_a_caption_too_long(tmp_path, name, side):
    caption = " ".join(f"w{number}" for number in range(200_000))
    (tmp_path / name).write_bytes(
        {
            "a.json": json.dumps({"clip7": caption}).encode(),
            "a.jsonl": json.dumps({"id": "clip7", "caption": caption}).encode(),
            "a.csv": f"id,caption\nclip7,{caption}".encode(),
            "a.txt": f"clip7 {caption}".encode(),
            "a.pkl": pickle.dumps({"clip7": [caption.split()]}),
        }[name]
    )
    sides = {"predictions": {"clip7": "a cat"}, "references": {"clip7": "a cat"}, side: tmp_path / name}
    assert_refused(lambda: lfan.score(**sides, meteor=False), f"{name}.*'clip7'.*limit of 20,000")


def test_a_caption_too_long_in_memory():
    assert_refused(lambda: lfan.score({"a": "a cat " * 10**5}, {"a": "a cat"}), "'a'.*limit of 20,000")


def test_aliases_that_multiply(tmp_path):
    lines = [f"a{n}: &a{n} [{f'*a{n - 1}, ' * 9}]" for n in range(1, 20)]
    (tmp_path / "a.yaml").write_text("\n".join(["a0: &a0 x", *lines]))
    assert_refused(lambda: load_yaml(tmp_path / "a.yaml"), "aliases")


def test_bases_that_multiply(tmp_path):
    for number in range(40):
        top = write_yaml(tmp_path / f"{number}.yaml", {"base": [f"{number - 1}.yaml"] * 2 * (number > 0)})
    assert_refused(lambda: load_yaml(top), "100 bases")


def test_a_sweep_too_large(tmp_path):
    path = write_yaml(tmp_path / "a.yaml", {"base": "b.yaml", "grid": {f"k{n}": [1, 2] for n in range(60)}})
    assert_refused(lambda: plan_sweep(path, [], tmp_path), "limit is 10000")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"search": {"beam": 10**9}}, "search.beam: .* 10000"),
        ({"recipe": {"frames": 10**10, "streams": {"motion": "difference"}}}, "frames: .* 100000"),
        ({"recipe": {"streams": {"motion": {"type": "difference", "size": 10**6}}}}, "size: .* 4096"),
    ],
)
def test_a_model_that_claims_huge_sizes(trained, tmp_path, change, message):
    model = shutil.copytree(trained.run / "model", tmp_path / "model")
    (model / "model.json").write_text(json.dumps(read_json(model / "model.json") | change))
    assert_refused(lambda: load_network(model), message)
