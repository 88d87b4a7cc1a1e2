"""Frames that aren't blank, and can be told apart by their mean."""

import numpy as np

from tests.builders import numbered_frames

RED, GREEN = (200, 20, 20), (20, 120, 20)


def numbered_scenes(count):
    """Numbered frames with a small mark, too small to change their numbers."""
    frames = numbered_frames(count)
    for frame in frames:
        frame[20:24, 20:24] += 128
    return frames


def scene(colour, count):
    """Frames in which a white bar moves over a colour."""
    frames = np.full((count, 48, 64, 3), colour, np.uint8)
    for at, frame in enumerate(frames):
        frame[8:40, at % 48 : at % 48 + 12] = 200
    return frames
