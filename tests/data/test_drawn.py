import random
from itertools import permutations

import av
import numpy as np
import pytest
import torch

from lfan.data import drawn
from lfan.data.drawn.scene import COLOURS, FRAMES, SIDE
from lfan.features.extractors.pixels import ColourRegions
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
        read = [frame for frame, _ in video.frames_at(video.instants(FRAMES))]
        np.testing.assert_array_equal(np.array(read), np.array(frames))
        with av.open(str(path)) as file:
            assert (path.suffix, "mp4" in file.format.name) == (".mp4", True)


def test_two_drawings_are_the_same_bytes_and_existing_clips_stay(tmp_path):
    first, second = (drawn.draw_dataset(CONFIG, tmp_path / name).parent for name in "ab")
    assert all(file.read_bytes() == (second / file.name).read_bytes() for file in first.iterdir())
    (first / "test0000.mp4").write_bytes(b"drawn earlier")
    drawn.draw_dataset(CONFIG, first)
    assert (first / "test0000.mp4").read_bytes() == b"drawn earlier"


def scenes(task, split, count=300):
    return [drawn.TASKS[task](split, random.Random(f"{split}{number}")) for number in range(count)]


@pytest.mark.parametrize("task", ["relations", "order"])
def test_held_out_clips_have_known_words_in_combinations_that_training_lacks(task):
    train, validation, test = (
        {frozenset(scene.captions[0].split()) for scene in scenes(task, split)}
        for split in ("train", "validation", "test")
    )
    assert not (train & validation or train & test or validation & test)
    assert set().union(*validation, *test) == set().union(*train)


def relations_in(frames):
    """Every relation that holds, judged from the positions alone."""
    paths = {
        shapes[0].colour: np.array([complex(it.x, it.y) for it in shapes])
        for shapes in zip(*frames, strict=True)
    }
    for (one, a), (other, b) in permutations(paths.items(), 2):
        ahead = (b - a) / (a[-1] - a[0]) * abs(a[-1] - a[0])  # where b is, as a sees it
        if a[6] == a[-1] and b[0] == b[5]:
            yield f"{one} hits {other}"
        elif abs(ahead - ahead.real.mean()).max() < 3 and ahead[0].real > 0:
            yield f"{one} follows {other}"
        elif (
            abs(np.angle((b[-1] - b[0]) / (a[-1] - a[0]))) < 0.3
            and ahead[0].real > 0 > ahead[-1].real
            and abs(a[-1] - a[0]) > 30
        ):
            yield f"{one} passes {other}"


def test_a_relations_caption_is_the_only_true_one_and_time_decides_the_roles():
    for scene in scenes("relations", "test"):
        assert [*relations_in(scene.frames)] == scene.captions
        agent, relation, patient = scene.captions[0].split()
        if relation != "passes":
            assert [*relations_in(scene.frames[::-1])] == [f"{patient} {relation} {agent}"]


def test_an_order_caption_names_the_discs_as_they_swell():
    for scene in scenes("order", "test", 20):
        largest = dict.fromkeys(max(shapes, key=lambda shape: shape.radius).colour for shapes in scene.frames)
        assert [word for word in scene.captions[0].split() if word in COLOURS] == [*largest]


def test_colour_regions_find_each_disc_and_tell_the_colours_apart():
    extractor, features = ColourRegions(None), {}
    for scene in scenes("relations", "train", 20):
        found = extractor(extractor.prepare(scene.pictures()[0])[None, None])
        assert found.mask.tolist() == [[True] * 4 + [False] * 3]
        for colour, x, y, radius, _ in scene.frames[0]:
            box = torch.tensor([x - radius, y - radius, x + radius + 1, y + radius + 1]) / SIDE
            (slot,) = ((found.boxes[0] - box).abs().amax(dim=1) < 1e-6).nonzero()[:, 0]
            features.setdefault(colour, set()).add(tuple(found.values[0, slot, :3].tolist()))
    assert sum(map(len, features.values())) == len(set().union(*features.values())) == len(COLOURS)
