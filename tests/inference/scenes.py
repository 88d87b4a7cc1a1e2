"""Frames that aren't blank, and can be told apart by their mean."""

from tests.builders import numbered_frames


def numbered_scenes(count):
    """Numbered frames with a small mark, too small to change their numbers."""
    frames = numbered_frames(count)
    for frame in frames:
        frame[20:24, 20:24] += 128
    return frames
