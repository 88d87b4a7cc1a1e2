import av
import numpy as np

from lfan.data import drawn
from lfan.video.reader import Video

CONFIG = drawn.DrawnConfig(train=6, validation=1, test=1)


def test_clips_decode_to_exactly_what_was_drawn(tmp_path, monkeypatch):
    pictures, write = {}, drawn._write_video
    monkeypatch.setattr(
        drawn, "_write_video", lambda path, frames: write(path, pictures.setdefault(path, frames))
    )
    drawn.draw_dataset(CONFIG, tmp_path)
    assert len(pictures) == 8
    for path, frames in pictures.items():
        video = Video(path)
        read = [frame for frame, _ in video.frames_at(video.instants(drawn.FRAMES))]
        np.testing.assert_array_equal(np.array(read), np.array(frames))
        with av.open(str(path)) as file:
            assert (path.suffix, "mp4" in file.format.name) == (".mp4", True)


def test_two_drawings_are_the_same_bytes_and_existing_clips_stay(tmp_path):
    first, second = (drawn.draw_dataset(CONFIG, tmp_path / name).parent for name in "ab")
    assert all(file.read_bytes() == (second / file.name).read_bytes() for file in first.iterdir())
    (first / "test0000.mp4").write_bytes(b"drawn earlier")
    drawn.draw_dataset(CONFIG, first)
    assert (first / "test0000.mp4").read_bytes() == b"drawn earlier"
